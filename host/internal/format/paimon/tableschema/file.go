package tableschema

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
)

// File is a schema file.
type File struct {
	Version        int      `json:"version"`
	ID             int64    `json:"id"`
	Fields         []Field  `json:"fields"`
	HighestFieldID int      `json:"highestFieldId"`
	PartitionKeys  []string `json:"partitionKeys"`
	PrimaryKeys    []string `json:"primaryKeys"`
	Options        Options  `json:"options"`
	Comment        *string  `json:"comment,omitempty"`
	TimeMillis     int64    `json:"timeMillis"`
}

// decode spells out the defaults that later versions changed.
func decode(data []byte) (*File, error) {
	if NestsTooDeep(data) {
		return nil, fault.Unsupportedf("types nested more than %d deep are not supported", schema.MaxDepth)
	}
	t := &File{Version: 1}
	if err := json.Unmarshal(data, t); err != nil {
		return nil, err
	}
	t.fillEmpty()
	if t.Version <= 1 {
		t.Options["bucket"] = t.Options.Text("bucket", "1")
	}
	if t.Version <= 2 {
		t.Options["file.format"] = t.Options.Text("file.format", "orc")
	}
	return t, nil
}

// ParseFile decodes a schema file for a catalog, which must understand all of it to alter it.
func ParseFile(data []byte) (*File, error) {
	t, err := decode(data)
	if err != nil {
		return nil, err
	}
	if err := CheckComplete(t.Fields); err != nil {
		return nil, err
	}
	if t.Version > Version {
		return nil, fmt.Errorf("the schema file has version %d, and maintd knows only up to %d", t.Version, Version)
	}
	return t, nil
}

func (t *File) fillEmpty() {
	t.Fields = append([]Field{}, t.Fields...)
	t.PartitionKeys, t.PrimaryKeys = append([]string{}, t.PartitionKeys...), append([]string{}, t.PrimaryKeys...)
	if t.Options == nil {
		t.Options = Options{}
	}
}

// Encode returns the file, if the table is valid.
func (t *File) Encode() (string, error) {
	t.Version, t.TimeMillis = Version, time.Now().UnixMilli()
	t.fillEmpty()
	if err := t.validate(); err != nil {
		return "", err
	}
	file, err := json.MarshalIndent(t, "", "  ")
	if len(file) > MaxFileBytes {
		return "", fmt.Errorf("the schema is larger than the limit of %d bytes", MaxFileBytes)
	}
	if err == nil && HasSnapshots(t.Kind()) {
		_, err = Parse(file)
	}
	return string(file), err
}

// Kind is the table's type.
func (t *File) Kind() string { return strings.ToLower(cmp.Or(t.Options["type"], "table")) }

// HasSnapshots reports whether a kind of table keeps schemas and snapshots in its folder.
func HasSnapshots(kind string) bool { return kind == "table" || kind == "materialized-table" }

// MakeFirst turns what a client asks for into schema 0.
func (t *File) MakeFirst() error {
	if !HasSnapshots(t.Kind()) && t.Kind() != "format-table" {
		return fmt.Errorf("tables of type %q are not supported; the types are table, materialized-table and format-table", t.Kind())
	}
	for option, keys := range map[string]*[]string{"primary-key": &t.PrimaryKeys, "partition": &t.PartitionKeys} {
		if listed, ok := t.Options[option]; ok {
			if len(*keys) > 0 {
				return fmt.Errorf("the option %s cannot be given together with the same in the table's definition", option)
			}
			*keys = splitList(listed)
			delete(t.Options, option)
		}
	}
	for i, field := range t.Fields {
		if slices.Contains(t.PrimaryKeys, field.Name) && !t.Options.Bool("primary-key.nullable", false) {
			t.Fields[i].Type.notNull = true
		}
	}
	t.ID, t.HighestFieldID = 0, -1
	return walk(t.Fields, func(f *Field) error {
		t.HighestFieldID = max(t.HighestFieldID, f.ID)
		return checkNoDirective(f.Description)
	})
}

// CheckMatches fails unless all that asked says is true of t.
func (t *File) CheckMatches(asked *File) error {
	if len(asked.Fields) > 0 && !sameFields(t.Fields, asked.Fields) {
		return errors.New("its columns differ")
	}
	if len(asked.PartitionKeys) > 0 && !slices.Equal(t.PartitionKeys, asked.PartitionKeys) ||
		len(asked.PrimaryKeys) > 0 && !slices.Equal(t.PrimaryKeys, asked.PrimaryKeys) {
		return errors.New("its keys differ")
	}
	for key, value := range asked.Options {
		if key != "path" && key != "owner" && t.Options[key] != value {
			return fmt.Errorf("its option %q differs", key)
		}
	}
	return nil
}

func splitList(list string) (names []string) {
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		if name != "" {
			names = append(names, name)
		}
	}
	return names
}

// checkNoDirective refuses a comment that Java's own catalogs would turn into a type.
func checkNoDirective(comment *string) error {
	if comment != nil && (strings.HasPrefix(*comment, "__BLOB") || strings.HasPrefix(*comment, "__VECTOR")) {
		return fmt.Errorf("the column directive %q is not supported; declare the type and its table option instead", *comment)
	}
	return nil
}

// MaxJSONDepth bounds the cost of decoding types, which is quadratic in their depth.
const MaxJSONDepth = 400

// NestsTooDeep reports whether a JSON text nests deeper than MaxJSONDepth.
func NestsTooDeep(body []byte) bool {
	depth, quoted := 0, false
	for i := 0; i < len(body) && depth <= MaxJSONDepth; i++ {
		switch c := body[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return depth > MaxJSONDepth
}
