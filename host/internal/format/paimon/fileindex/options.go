// Package fileindex writes Paimon's file indexes: bloom filters, bitmaps, range
// bitmaps and bit-sliced indexes. All their numbers are big-endian.
//
// A reader trusts an index, so a wrong one loses rows, while a missing one only costs
// time. Whatever cannot be indexed exactly is therefore left out, with a warning.
package fileindex

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/base/text"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/paimon/tableschema"
)

const (
	optionPrefix  = "file-index."
	columnsSuffix = ".columns"

	defaultEmbeddedBytes = 500
	// maxEmbeddedBytes bounds what each output holds in memory until the commit.
	maxEmbeddedBytes = 16 << 20
)

// definition is one index that a table asks for.
type definition struct {
	kind string // such as bitmap
	name string // the column's, or column[key]

	column schema.Field
	// mapKey is set if the index covers the values of one key of a map.
	mapKey *string
	keys   keyFormat
	start  startBuilder
}

// settings are the options of one index, such as file-index.bitmap.COLUMN.version.
type settings struct {
	*tableschema.Numbers
	options tableschema.Options
	// prefixes has the index's own and then, for the key of a map, the map's.
	prefixes []string
}

// key returns the table option that has a setting.
func (s settings) key(setting string) string {
	for _, prefix := range s.prefixes {
		if _, isSet := s.options[prefix+setting]; isSet {
			return prefix + setting
		}
	}
	return s.prefixes[0] + setting
}

// kinds has, for each type of index, what checks a column's type and reads the settings.
var kinds = map[string]func(schema.Type, settings) (startBuilder, error){
	"bloom-filter": defineBloomFilter,
	"bitmap":       defineBitmap,
	"range-bitmap": defineRangeBitmap,
	"bsi":          defineBSI,
}

// NewIndexer returns what indexes new data files under a schema, or nil if its options name no index.
// Like Java, it ignores file-index.read.enabled, which a query can override.
func NewIndexer(s *tableschema.Schema) *rewrite.Indexer {
	var wanted tableIndexes
	for _, option := range slices.Sorted(maps.Keys(s.Options)) {
		kind, hasPrefix := strings.CutPrefix(option, optionPrefix)
		kind, hasSuffix := strings.CutSuffix(kind, columnsSuffix)
		if !hasPrefix || !hasSuffix {
			continue
		}
		for _, name := range namesIn(s.Options[option]) {
			index := &definition{kind: kind, name: name}
			if err := index.resolve(s); err != nil {
				wanted.warnings = append(wanted.warnings, fmt.Sprintf("compacted files have no %s: %v", index, err))
			} else {
				wanted.indexes = append(wanted.indexes, index)
			}
		}
	}
	if len(wanted.indexes) == 0 && len(wanted.warnings) == 0 {
		return nil
	}
	numbers := s.Options.Numbers()
	threshold := numbers.Size(optionPrefix+"in-manifest-threshold", defaultEmbeddedBytes)
	if err := numbers.Err(); err != nil {
		wanted.warnings = append(wanted.warnings, err.Error())
	}
	return &rewrite.Indexer{Build: wanted.build, EmbedUpTo: min(threshold, maxEmbeddedBytes), Suffix: ".index"}
}

// namesIn returns each name of a list once.
func namesIn(list string) (names []string) {
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		if name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func (d *definition) String() string { return d.kind + " file index on " + d.name }

// resolve finds an index's column and settings, or says why it cannot be written.
func (d *definition) resolve(s *tableschema.Schema) error {
	define, isKnown := kinds[d.kind]
	if !isKnown {
		return errors.New("maintd writes only bloom-filter, bitmap, range-bitmap and bsi")
	}
	if len(text.ModifiedUTF8(d.name)) > maxNameBytes {
		return fmt.Errorf("its name has more than %d bytes", maxNameBytes)
	}
	columnName, prefixes := d.name, []string{optionPrefix + d.kind + "." + d.name + "."}
	if mapName, rest, found := strings.Cut(d.name, "["); found && strings.HasSuffix(rest, "]") {
		columnName, d.mapKey = mapName, new(strings.TrimSuffix(rest, "]"))
		prefixes = append(prefixes, optionPrefix+d.kind+"."+mapName+".")
	}
	at := slices.IndexFunc(s.Columns, func(f schema.Field) bool { return f.Name == columnName })
	if at < 0 {
		return fmt.Errorf("the table has no column %s; correct %s", columnName, optionPrefix+d.kind+columnsSuffix)
	}
	d.column = s.Columns[at]
	indexed := d.column.Type
	if d.mapKey != nil {
		if indexed.Kind != schema.Map || indexed.Fields[0].Type.Kind != schema.String {
			return fmt.Errorf("%s is not a map with text keys", columnName)
		}
		indexed = indexed.Fields[1].Type
	}
	given := settings{Numbers: s.Options.Numbers(), options: s.Options, prefixes: prefixes}
	var err error
	d.keys = keyFormatOf(indexed)
	d.start, err = define(indexed, given)
	return errors.Join(err, given.Err())
}

func unsupported(t schema.Type) error {
	return fmt.Errorf("Paimon has no such index for the type %s", t) //nolint:staticcheck // a proper name
}
