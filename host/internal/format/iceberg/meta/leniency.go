package meta

import (
	"bytes"
	"encoding/json"
	"strings"
)

// withoutIgnoredParts returns a metadata file without what Java's parser never looks at, and so
// allows to be anything. It returns nil if the file does not start with a JSON object.
func withoutIgnoredParts(plain []byte) []byte {
	const byteOrderMark = "\xef\xbb\xbf"
	var document map[string]json.RawMessage
	// A decoder stops at the end of the object, whatever follows it.
	if json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(plain, []byte(byteOrderMark)))).Decode(&document) != nil {
		return nil
	}
	isList := func(key string) bool { return bytes.HasPrefix(document[key], []byte("[")) }
	version := string(document["format-version"])
	for key, isIgnored := range map[string]bool{
		"last-sequence-number":  version == "1",
		"next-row-id":           version == "1" || version == "2",
		"current-schema-id":     !isList("schemas"),
		"default-spec-id":       !isList("partition-specs"),
		"default-sort-order-id": !isList("sort-orders"),
		"snapshot-log":          !isList("snapshot-log"),
		"metadata-log":          !isList("metadata-log"),
	} {
		if isIgnored {
			delete(document, key)
		}
	}
	return new(patch).join(document)
}

// normalize gives the typed view the values that Java's parser makes of the file. The JSON stays as it is.
func (t *Table) normalize() {
	if len(t.layout.Specs) == 0 {
		t.DefaultSpecID = 0
	}
	for name, ref := range t.Refs {
		ref.Type = strings.ToLower(ref.Type)
		t.Refs[name] = ref
	}
	for _, s := range t.Snapshots {
		if len(s.Summary) > 0 && s.Summary["operation"] == "" {
			s.Summary["operation"] = "overwrite"
		}
	}
}
