package formattable

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/parallel"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

const (
	maxLoadFiles = 100_000
	// hiveNull is how Spark's own writers name the null partition.
	hiveNull = "__HIVE_DEFAULT_PARTITION__"
)

var formatMagic = map[string]string{"parquet": "PAR1", "orc": "ORC", "avro": "Obj\x01"}

func (l *loader) checkPrefixes() error {
	for _, prefix := range l.Prefixes {
		leading := l.Keys[:min(len(prefix), len(l.Keys))]
		if len(prefix) > len(l.Keys) || slices.ContainsFunc(leading, func(key string) bool { return prefix[key] == "" }) {
			return fault.Usagef("--partitions: %q must give values for the first of the table's partition keys, which are %q", prefix, l.Keys)
		}
	}
	return nil
}

func (l *loader) isUnderPrefix(spec table.PartitionSpec) bool {
	return slices.ContainsFunc(l.Prefixes, func(prefix table.PartitionSpec) bool {
		return !slices.ContainsFunc(l.Keys[:len(prefix)], func(key string) bool { return spec[key] != prefix[key] })
	})
}

// checkApart keeps a load from doubling, or an overwrite from removing, its own source.
func (l *loader) checkApart(directory string) error {
	source, other := store.Join(store.Canonical(l.From), ""), store.Join(store.Canonical(directory), "")
	if strings.HasPrefix(source, other) || strings.HasPrefix(other, source) {
		return fault.Usagef("--from: %s overlaps the table's %s; stage the files outside the table", l.From, directory)
	}
	return nil
}

// listSource finds the files to load, and the partition of each.
func (l *loader) listSource(ctx context.Context) ([]loadFile, error) {
	var files []loadFile
	var walk func(directories []string) error
	walk = func(directories []string) error {
		if len(directories) > maxDepth {
			return fault.Usagef("%s has directories nested deeper than the limit of %d; look for a link that loops", l.From, maxDepth)
		}
		entries, err := l.Store.List(ctx, store.Join(l.From, directories...))
		if err != nil {
			return err
		}
		for _, entry := range entries {
			names := append(slices.Clone(directories), entry.Name)
			isNull := entry.IsDir && l.ValueOnly && (entry.Name == l.DefaultName || entry.Name == hiveNull)
			switch {
			case IsHidden(entry.Name) && !isNull:
			case entry.IsDir:
				if err := walk(names); err != nil {
					return err
				}
			case len(files) == maxLoadFiles:
				return fault.Usagef("%s has more than the limit of %d files; load it in parts", l.From, maxLoadFiles)
			default:
				file := loadFile{Rows: table.Unknown}
				file.sourceFile = sourceFile{strings.Join(names, "/"), entry.Size, entry.Modified.UnixNano()}
				if file.Spec, err = l.specOf(directories); err == nil {
					file.Partition, err = l.Path(file.Spec)
				}
				if !utf8.ValidString(file.Source) {
					err = errors.New("its name is not UTF-8")
				}
				if err != nil {
					return fault.Usagef("%s does not fit the table: %w", store.Join(l.From, file.Source), err)
				}
				files = append(files, file)
			}
		}
		return nil
	}
	err := walk(nil)
	return files, err
}

// specOf reads a file's directories. Those of a single prefix may be left out.
func (l *loader) specOf(directories []string) (table.PartitionSpec, error) {
	spec, ok := l.readSpec(l.Keys, directories)
	if !ok && len(l.Prefixes) == 1 {
		if spec, ok = l.readSpec(l.Keys[len(l.Prefixes[0]):], directories); ok {
			maps.Copy(spec, l.Prefixes[0])
		}
	}
	switch {
	case !ok && len(l.Keys) == 0:
		return nil, errors.New("it is in a partition's directory, and the table is not partitioned")
	case !ok:
		return nil, fmt.Errorf("its directories must be %s=…", strings.Join(l.Keys, "=…/"))
	case len(l.Prefixes) > 0 && !l.isUnderPrefix(spec):
		return nil, errors.New("its partition is outside --partitions")
	}
	return spec, l.checkValues(spec)
}

// readSpec takes k=v in either layout, since a bare value has its = escaped.
func (l *loader) readSpec(keys, directories []string) (table.PartitionSpec, bool) {
	if len(directories) < len(keys) {
		return nil, false
	}
	spec := table.PartitionSpec{}
	for i, name := range directories {
		key, value, isPair := strings.Cut(name, "=")
		switch {
		case i >= len(keys) && !isPair && (!l.ValueOnly || len(l.Keys) == 0):
			continue // a mere subfolder
		case i >= len(keys), isPair && unescape(key) != keys[i], !isPair && !l.ValueOnly:
			return nil, false
		case !isPair:
			value = name
		}
		spec[keys[i]] = unescape(value)
		if value == hiveNull {
			spec[keys[i]] = l.DefaultName
		}
	}
	return spec, true
}

// checkValues refuses a partition that readers would pass over, or fail on.
func (l *loader) checkValues(spec table.PartitionSpec) error {
	for key, value := range spec {
		if value == l.DefaultName {
			continue
		} else if l.ValueOnly && IsHidden(value) {
			return fmt.Errorf("a directory named %q would be hidden", value)
		}
		for _, column := range l.Columns {
			kind := column.Type.Kind
			isDays := kind == schema.Date && strings.Trim(value, "0123456789") == "" // as Paimon's legacy names have it
			if column.Name == key && (kind >= schema.Boolean && kind <= schema.Date && kind != schema.Decimal) && !isDays {
				if _, err := schema.Parse(column.Type, value); err != nil {
					return fmt.Errorf("key %s: %w", key, err)
				}
			}
		}
	}
	return nil
}

// checkFiles refuses files of another format, and counts the rows of Parquet files.
func (l *loader) checkFiles(ctx context.Context, files []loadFile) error {
	rows, err := parallel.Map(ctx, loadParallelism, files, func(ctx context.Context, file loadFile) (int64, error) {
		location, head := store.Join(l.From, file.Source), make([]byte, min(file.Size, 4))
		if len(head) > 0 {
			if err := l.Store.ReadAt(ctx, location, head, 0); err != nil {
				return 0, err
			}
		}
		if !l.fitsFormat(file.Source, string(head)) {
			return 0, fault.Usagef("%s is not a %s file, as the table's are; move it away, or start its name with _", location, l.FileFormat)
		} else if l.FileFormat != "parquet" {
			return table.Unknown, nil
		}
		rows, columns, err := readFooter(ctx, l.Store, File{Location: location, Size: file.Size})
		if err != nil {
			return 0, fmt.Errorf("cannot read the footer of %s, so nothing was loaded: %w", location, err)
		}
		if err := l.checkColumns(columns); err != nil {
			return 0, fault.Usagef("%s does not fit the table, so nothing was loaded: %w; check --from", location, err)
		}
		return rows, nil
	})
	for i := range rows {
		files[i].Rows = rows[i]
	}
	return err
}

// fitsFormat can tell the text formats only by what they are not.
func (l *loader) fitsFormat(name, head string) bool {
	if magic, ok := formatMagic[l.FileFormat]; ok {
		return strings.HasPrefix(head, magic)
	}
	suffix := strings.ToLower(strings.TrimPrefix(path.Ext(name), "."))
	isOther := formatMagic[suffix] != "" || (suffix == "csv" || suffix == "json") && l.FileFormat != "text"
	return head != formatMagic["parquet"] && head != formatMagic["avro"] && (suffix == l.FileFormat || !isOther)
}
