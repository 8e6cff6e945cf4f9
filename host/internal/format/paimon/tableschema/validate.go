package tableschema

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

var systemColumns = []string{"_SEQUENCE_NUMBER", "_VALUE_KIND", "_LEVEL", "_ROW_ID", "rowkind"}

// choices are the options that take one of a few words. Another would keep Java from opening the table.
var choices = map[string][]string{
	"merge-engine":       {"deduplicate", "partial-update", "aggregation", "first-row"},
	"changelog-producer": {"none", "input", "full-compaction", "lookup"},
}

// validate makes those of Java's checks that guard columns, keys, buckets and retention.
func (t *File) validate() error {
	if len(t.Fields) == 0 {
		return errors.New("a table needs a column")
	}
	ids := map[int]bool{}
	err := walk(t.Fields, func(f *Field) error {
		if f.ID < 0 || ids[f.ID] {
			return fmt.Errorf("the id %d of field %q is negative, or another field's too", f.ID, f.Name)
		}
		ids[f.ID] = true
		return cmp.Or(checkType(f.Name, &f.Type), checkDefault(f))
	})
	err = cmp.Or(err, checkNames(t.Fields), t.checkKeys("partition key", t.PartitionKeys), t.checkKeys("primary key", t.PrimaryKeys))
	if err != nil || !HasSnapshots(t.Kind()) {
		return err
	}
	for _, f := range t.Fields {
		if slices.Contains(systemColumns, f.Name) || strings.HasPrefix(f.Name, "_KEY_") {
			return fmt.Errorf("the column name %q is reserved", f.Name)
		}
	}
	return cmp.Or(t.checkBuckets(), t.checkMerging(), t.checkRetention())
}

func checkNames(fields []Field) error {
	seen := map[string]bool{}
	for _, f := range fields {
		if strings.TrimSpace(f.Name) == "" || seen[f.Name] {
			return fmt.Errorf("the field name %q is blank, or given twice", f.Name)
		}
		seen[f.Name] = true
	}
	return nil
}

func checkType(name string, t *Type) error {
	if t.parts == nil && families[t.root()] == "" {
		return fmt.Errorf("field %q has the unknown type %q", name, t.declared)
	}
	for _, inner := range t.inner() {
		if err := checkType(name, inner); err != nil {
			return err
		}
	}
	return checkNames(t.members())
}

func checkDefault(f *Field) (err error) {
	if f.DefaultValue == nil || strings.EqualFold(*f.DefaultValue, "NULL") {
		return nil
	}
	if family := families[f.Type.root()]; family == "integer" || family == "fraction" {
		if _, err = strconv.ParseFloat(strings.Trim(*f.DefaultValue, "' "), 64); err != nil {
			return fmt.Errorf("the default %q of field %q is not a number", *f.DefaultValue, f.Name)
		}
	}
	return nil
}

func (t *File) checkKeys(what string, keys []string) error {
	for n, key := range keys {
		if i := indexOf(t.Fields, key); i < 0 || slices.Contains(keys[:n], key) {
			return fmt.Errorf("the %s %q is not a column, or is given twice", what, key)
		} else if kind := &t.Fields[i].Type; kind.parts != nil || families[kind.root()] == "opaque" {
			return fmt.Errorf("the %s %q cannot be of type %s", what, key, kind.declared)
		}
	}
	return nil
}

func (t *File) checkBuckets() error {
	keys, keyed := splitList(t.Options["bucket-key"]), len(t.PrimaryKeys) > 0
	inPartition := func(key string) bool { return slices.Contains(t.PartitionKeys, key) }
	notPrimary := func(key string) bool { return !slices.Contains(t.PrimaryKeys, key) }
	switch buckets, err := strconv.ParseInt(t.Options.Text("bucket", "-1"), 10, 32); {
	case err != nil || buckets == 0 || buckets < -2 || buckets == -2 && !keyed:
		return errors.New("the option bucket must be a positive number or -1, or with a primary key -2")
	case keyed && !slices.ContainsFunc(t.PrimaryKeys, func(key string) bool { return !inPartition(key) }):
		return errors.New("the primary key needs a column that is not a partition key")
	case buckets == -1 && len(keys) > 0:
		return errors.New("the option bucket-key needs a fixed number of buckets; set bucket")
	case buckets > 0 && !keyed && len(keys) == 0:
		return errors.New("an append table with buckets needs the option bucket-key")
	case slices.ContainsFunc(keys, inPartition) || keyed && slices.ContainsFunc(keys, notPrimary):
		return errors.New("bucket-key must name no partition key, and only columns of the primary key if there is one")
	case t.Options.Bool("row-tracking.enabled", false) && (keyed || buckets != -1):
		return errors.New("row-tracking.enabled needs a table without a primary key and with bucket -1")
	case t.Options.Bool("data-evolution.enabled", false) && !t.Options.Bool("row-tracking.enabled", false):
		return errors.New("data-evolution.enabled needs row-tracking.enabled")
	default:
		return t.checkKeys("bucket key", keys)
	}
}

func (t *File) checkMerging() error {
	for key, allowed := range choices {
		if !slices.Contains(allowed, strings.ToLower(t.Options.Text(key, allowed[0]))) {
			return fmt.Errorf("the option %s must be one of %s", key, strings.Join(allowed, ", "))
		}
	}
	if len(t.PrimaryKeys) == 0 && !strings.EqualFold(t.Options.Text("changelog-producer", "none"), "none") {
		return errors.New("the option changelog-producer needs a primary key")
	}
	for key, value := range t.Options {
		var named []string
		switch columns, setting, _ := columnOption(key); {
		case key == "sequence.field" || key == "rowkind.field":
			named = splitList(value)
		case !strings.HasPrefix(key, "fields."):
		case setting == "sequence-group":
			named = splitList(columns + "," + value)
		case setting == "aggregate-function":
			named = splitList(columns)
		}
		for _, name := range named {
			if indexOf(t.Fields, name) < 0 {
				return fmt.Errorf("the option %s names %q, which is not a column", key, name)
			}
		}
	}
	return nil
}

func (t *File) checkRetention() error {
	least, leastErr := strconv.ParseInt(t.Options.Text("snapshot.num-retained.min", "10"), 10, 32)
	most, mostErr := strconv.ParseInt(t.Options.Text("snapshot.num-retained.max", "2147483647"), 10, 32)
	if leastErr != nil || mostErr != nil || least < 1 || least > most {
		return errors.New("snapshot.num-retained.min (by default 10) must be a number from 1 up to snapshot.num-retained.max")
	}
	return nil
}
