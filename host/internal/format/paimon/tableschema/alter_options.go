package tableschema

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// fixedByData are the options that cannot change once a table has a snapshot.
var fixedByData = strings.Fields(`bucket-key bucket-function.type data-file.path-directory merge-engine
	sequence.snapshot-ordering aggregation.remove-record-on-delete partial-update.remove-record-on-delete
	partial-update.remove-record-on-sequence-group rowkind.field primary-key.nullable dynamic-bucket.initial-buckets
	force-lookup row-tracking.enabled data-evolution.enabled index-file-in-data-file-dir blob-field
	blob-descriptor-field blob-view-field pk-clustering-override`)

func (a alteration) setOption(key, value string) error {
	if old, ok := a.Options[key]; ok && old == value || key == "type" && strings.EqualFold(value, a.Kind()) ||
		key == "primary-key" && slices.Equal(splitList(value), a.PrimaryKeys) || key == "partition" && slices.Equal(splitList(value), a.PartitionKeys) {
		return nil
	}
	a.Options[key] = value
	if key == "bucket" && a.hasData && (a.before.Text(key, "-1") == "-1" || value == "-1") {
		return errors.New("the option bucket cannot change from or to -1 once the table has snapshots")
	}
	return a.checkOptionChange(key)
}

func (a alteration) removeOption(key string) error {
	delete(a.Options, key)
	if key == "bucket" && a.hasData {
		return errors.New("the option bucket cannot be reset once the table has snapshots")
	}
	return a.checkOptionChange(key)
}

func (a alteration) checkOptionChange(key string) error {
	was, is := a.before.Bool(key, false), a.Options.Bool(key, false)
	_, overridden := a.before["pk-clustering-override"]
	switch {
	case key == "" || key == "type" || key == "primary-key" || key == "partition" || strings.EqualFold(key, "path"):
		return fmt.Errorf("the option %q cannot be changed", key)
	case !a.hasData:
		return nil
	case slices.Contains(fixedByData, key), key == "clustering.columns" && overridden:
		return fmt.Errorf("the option %s cannot be changed once the table has snapshots", key)
	case key == "deletion-vectors.enabled" && was != is && !a.before.Bool("deletion-vectors.modifiable", false):
		return fmt.Errorf("changing %s can bring rows back; compact the table fully, then set deletion-vectors.modifiable to true", key)
	case (key == "ignore-delete" || key == "ignore-update-before") && was && !is:
		return fmt.Errorf("the option %s cannot be turned off once the table has snapshots", key)
	default:
		return nil
	}
}

// columnOption splits the key fields.COLUMNS.SETTING.
func columnOption(key string) (columns, setting string, ok bool) {
	rest, ok := strings.CutPrefix(key, "fields.")
	columns, setting, found := strings.Cut(rest, ".")
	return columns, setting, ok && found
}

func (t *File) renameInKeysAndOptions(from, to string) {
	rename := func(names []string) []string {
		if i := slices.Index(names, from); i >= 0 {
			names[i] = to
		}
		return names
	}
	renameList := func(list string) string {
		if names := splitList(list); slices.Contains(names, from) {
			return strings.Join(rename(names), ",")
		}
		return list
	}
	t.PrimaryKeys = rename(t.PrimaryKeys)
	old := maps.Clone(t.Options)
	t.Options = Options{}
	for key, value := range old {
		columns, setting, ok := columnOption(key)
		if key == "bucket-key" || key == "sequence.field" || ok && (setting == "sequence-group" || setting == "nested-key") {
			value = renameList(value)
		}
		if ok {
			key = "fields." + renameList(columns) + "." + setting
		}
		t.Options[key] = value
	}
}
