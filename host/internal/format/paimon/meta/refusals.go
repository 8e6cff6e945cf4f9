package meta

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/table"
)

// Feature is something that a table option turns on.
type Feature struct {
	Name string
	// Option is a key, or a pattern with one * in it.
	Option string
	// Off is the value that turns the feature off, besides the empty one.
	Off string
}

// uncommittable features need more of a commit than maintd does.
var uncommittable = []Feature{
	{"chain tables", "chain-table.enabled", "false"},
}

// EnabledBy returns the option that turns the feature on, if one does.
func (f Feature) EnabledBy(options tableschema.Options) (string, bool) {
	prefix, suffix, isPattern := strings.Cut(f.Option, "*")
	for _, key := range slices.Sorted(maps.Keys(options)) {
		matches := key == f.Option || isPattern && strings.HasPrefix(key, prefix) && strings.HasSuffix(key, suffix)
		if value := options.Word(key, ""); matches && value != "" && value != f.Off {
			return key, true
		}
	}
	return "", false
}

// RefuseFeatures fails, in the name of a job, if the options turn any of the features on.
func RefuseFeatures(options tableschema.Options, features []Feature, job string) error {
	var reasons table.Reasons
	for _, f := range features {
		if key, enabled := f.EnabledBy(options); enabled {
			reasons.Notef("%s does not support %s, which the table option %s turns on", job, f.Name, key)
		}
	}
	return reasons.Err()
}

// RefuseTableType refuses tables that have no snapshots to scan.
func RefuseTableType(s *tableschema.Schema) error {
	if kind := s.Options.Word("type", "table"); !tableschema.HasSnapshots(kind) {
		return fault.Unsupportedf("Paimon tables with type=%s are not supported", kind)
	}
	return nil
}

// RefuseCommit refuses a table to which no snapshot can be added correctly.
func RefuseCommit(s *tableschema.Schema, parent *Snapshot) error {
	var reasons table.Reasons
	if s.Version > tableschema.Version {
		reasons.Notef("schema version %d is not supported; this maintd knows versions up to %d", s.Version, tableschema.Version)
	}
	if parent != nil && parent.Version > SnapshotVersion {
		reasons.Notef("snapshot version %d is not supported; this maintd knows versions up to %d", parent.Version, SnapshotVersion)
	} else if parent != nil && parent.TotalRecordCount == nil {
		reasons.Notef("snapshots without totalRecordCount are not supported; commit once with a newer Paimon")
	}
	if format := s.Options.Word("manifest.format", "avro"); format != "avro" {
		reasons.Notef("manifest.format=%s is not supported, only avro", format)
	}
	reasons.Note(RefuseTableType(s))
	reasons.Note(RefuseIcebergExport(s.Options))
	reasons.Note(RefuseFeatures(s.Options, uncommittable, "maintd"))
	return reasons.Err()
}

// RefuseCleaning refuses a table whose files cannot all be found.
func RefuseCleaning(s *tableschema.Schema) error {
	if s.Version > tableschema.Version {
		return fault.Unsupportedf("schema version %d is not supported; this maintd knows versions up to %d", s.Version, tableschema.Version)
	}
	return cmp.Or(RefuseTableType(s), RefuseOuterDataDir(s.Options))
}

var (
	keysThatNameFiles = []string{"baseManifestList", "deltaManifestList", "changelogManifestList", "indexManifest"}
	mayNameAFile      = regexp.MustCompile(`(?i)manifest|file|path|list|index`)
)

// RefuseHiddenReferences refuses a snapshot from a Paimon that has more kinds of file.
func RefuseHiddenReferences(s *Snapshot) error {
	if s.Version > SnapshotVersion {
		return fault.Unsupportedf("snapshot version %d is not supported; this maintd knows versions up to %d", s.Version, SnapshotVersion)
	}
	var keys map[string]any
	_ = json.Unmarshal(s.Raw, &keys) // it has been parsed before
	for key, value := range keys {
		switch value.(type) {
		case string, []any, map[string]any:
			if !slices.Contains(keysThatNameFiles, key) && mayNameAFile.MatchString(key) {
				return fault.Unsupportedf("snapshot %d has the key %q, which may name files that maintd does not know; a newer maintd may", s.ID, key)
			}
		}
	}
	return nil
}

func RefuseOuterDataDir(options tableschema.Options) error {
	if dir := path.Clean(options.Text("data-file.path-directory", "")); path.IsAbs(dir) || strings.Contains(dir, ":/") ||
		strings.HasPrefix(dir+"/", "../") {
		return fault.Unsupportedf("a data-file.path-directory outside the table's folder is not supported")
	}
	return nil
}
