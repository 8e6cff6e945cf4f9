package compact

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/merge/keyed"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/format/paimon/binaryrow"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/scan"
	"maintd/host/internal/format/paimon/tableschema"
)

// The columns that a primary-key file has before the table's.
var (
	recordSequence = schema.Field{ID: 2147483646, Name: "_SEQUENCE_NUMBER", Required: true, Type: schema.Type{Kind: schema.Int64}}
	recordKind     = schema.Field{ID: 2147483645, Name: "_VALUE_KIND", Required: true, Type: schema.Type{Kind: schema.Int8}}
)

const (
	keyCopyPrefix = "_KEY_"
	keyCopyIDs    = 1073741823 // is added to the column's
	keyBoundRunes = 128
)

// perLevel reads an option of the form 0:a,1:b.
func perLevel(options tableschema.Options, key string) (map[int]string, error) {
	values := map[int]string{}
	for pair := range strings.SplitSeq(options[key], ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		digits, value, paired := strings.Cut(pair, ":")
		level, err := strconv.Atoi(strings.Trim(digits, ` '"`))
		if err != nil || !paired {
			return nil, fmt.Errorf("the table option %s is %q; set it to pairs such as 0:a,1:b", key, options[key])
		}
		values[level] = strings.Trim(value, ` '"`)
	}
	return values, nil
}

// keyedWriter writes the files that go to one level.
type keyedWriter struct{ data, changelog DataWriter }

// keyedWriters has a writer for each level that has options of its own, and one for the rest.
type keyedWriters struct {
	byLevel map[int]keyedWriter
	other   keyedWriter
}

func (w keyedWriters) at(level int) keyedWriter {
	if writer, ok := w.byLevel[level]; ok {
		return writer
	}
	return w.other
}

func newKeyedWriters(location string, s *tableschema.Schema) (writers keyedWriters, err error) {
	overridden := map[int]*tableschema.Schema{}
	for _, option := range []string{"file.compression", "metadata.stats-mode"} {
		values, err := perLevel(s.Options, option+".per.level")
		if err != nil {
			return writers, err
		}
		for level, value := range values {
			overridden[level] = withOption(cmp.Or(overridden[level], s), option, value)
		}
	}
	delete(overridden, 0) // no output goes there
	writers.byLevel = map[int]keyedWriter{}
	for level, atLevel := range overridden {
		if writers.byLevel[level], err = newKeyedWriter(location, atLevel); err != nil {
			return writers, fmt.Errorf("level %d: %w", level, err)
		}
	}
	writers.other, err = newKeyedWriter(location, s)
	return writers, err
}

func newKeyedWriter(location string, s *tableschema.Schema) (writer keyedWriter, err error) {
	if writer.data, err = NewDataWriter(location, s); err != nil || !logsChanges(meta.KeyedModeOf(s)) {
		return writer, err
	}
	s = withOption(s, "data-file.prefix", s.Options.Text("changelog-file.prefix", "changelog-"))
	for own, general := range map[string]string{
		"changelog-file.compression": "file.compression", "changelog-file.stats-mode": "metadata.stats-mode",
	} {
		if value := s.Options.Text(own, ""); value != "" {
			s = withOption(s, general, value)
		}
	}
	if writer.changelog, err = NewDataWriter(location, s); err != nil {
		return writer, fmt.Errorf("changelog files: %w", err)
	}
	return writer, nil
}

func withOption(s *tableschema.Schema, key, value string) *tableschema.Schema {
	changed := new(*s)
	changed.Options = maps.Clone(s.Options)
	changed.Options[key] = value
	return changed
}

// recordColumns returns the columns of a primary-key file, and the ids of those
// that repeat a key column.
func recordColumns(s *tableschema.Schema) (columns schema.Schema, copies map[int]int) {
	copies = map[int]int{}
	if !s.Options.Bool("data-file.thin-mode", false) {
		for _, key := range scan.SortKey(s) {
			copies[key.ID+keyCopyIDs] = key.ID
			key.ID, key.Name = key.ID+keyCopyIDs, keyCopyPrefix+key.Name
			columns = append(columns, key)
		}
	}
	return slices.Concat(columns, schema.Schema{recordSequence, recordKind}, s.Columns), copies
}

// keyObserver learns what an output's entry needs besides its metrics.
type keyObserver struct {
	key         []int
	first, last []schema.Value
	retractions int64
}

// Observe implements rewrite.Observer.
func (o *keyObserver) Observe(batch *column.Batch, from, to int) {
	if o.first == nil {
		o.first = o.keyAt(batch, from)
	}
	o.last = o.keyAt(batch, to-1)
	kinds := topLevelColumn(batch, recordKind.ID)
	for row := from; row < to; row++ {
		if keyed.IsRetraction(column.Int(kinds.Value(row))) {
			o.retractions++
		}
	}
}

func (o *keyObserver) keyAt(batch *column.Batch, row int) []schema.Value {
	key := make([]schema.Value, len(o.key))
	for i, id := range o.key {
		if c := topLevelColumn(batch, id); !c.IsNull(row) {
			key[i] = c.Leaf.Decode(c.Scalar(row))
		}
	}
	return key
}

func topLevelColumn(batch *column.Batch, id int) *column.Column {
	return batch.Columns[slices.IndexFunc(batch.Columns, func(c *column.Column) bool { return c.Leaf.ID == id && len(c.Leaf.Path) == 1 })]
}

// file describes an output as a data file or a changelog file of a primary-key table.
func (writer keyedWriter) file(output rewrite.Output, level int) (manifest.DataFile, error) {
	w, source := writer.data, manifest.SourceCompact
	if output.Aside {
		w, source = writer.changelog, manifest.SourceAppend
	}
	file, err := w.AppendFile(output, 0, source)
	if err != nil {
		return file, err
	}
	seen, observed := output.Observer.(*keyObserver)
	if !observed {
		return file, errors.New("its keys were not observed")
	}
	sequences := output.Columns[recordSequence.ID]
	file.Level, file.DeleteRows = int32(level), &seen.retractions
	file.MinSequence, file.MaxSequence = sequences.Lower.(int64), sequences.Upper.(int64)

	key := scan.SortKey(w.Schema)
	keyStats := statsWriter{columns: key, modes: slices.Repeat([]statsMode{{true, keyBoundRunes}}, len(key))}
	var errs [3]error
	file.MinKey, errs[0] = binaryrow.Encode(tableschema.TypesOf(key), seen.first)
	file.MaxKey, errs[1] = binaryrow.Encode(tableschema.TypesOf(key), seen.last)
	file.KeyStats, _, errs[2] = keyStats.encode(output)
	return file, errors.Join(errs[:]...)
}
