package paimon

import (
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/base/text"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/table"
)

// postponeBucket holds rows that are yet to be hashed into real buckets.
const postponeBucket = -2

// dataLayout says which folder a bucket's files are in, below the table's
// folder or an external root.
type dataLayout struct {
	directory   string
	defaultName string
	spell       spelling
}

func newDataLayout(options tableschema.Options) dataLayout {
	layout := dataLayout{
		directory:   options.Text("data-file.path-directory", ""),
		defaultName: options.Text("partition.default-name", "__DEFAULT_PARTITION__"),
		spell:       legacySpelling,
	}
	if !options.Bool("partition.legacy-name", true) {
		layout.spell = castSpelling(time.UTC)
	}
	return layout
}

func (l dataLayout) spec(s *tableschema.Schema) *table.Spec {
	spec := &table.Spec{}
	for _, key := range s.PartitionKeys {
		spec.Fields = append(spec.Fields, table.PartitionField{
			Name: key.Name, SourceID: key.ID, Type: key.Type,
			Spell: func(value schema.Value) string { return l.spell(key.Type, value) },
		})
	}
	return spec
}

// bucketDir is the folder as Java spells it.
func (l dataLayout) bucketDir(partition *table.Partition, bucket int32) string {
	return l.spelledDir(partition, bucket, l.spell, text.EscapeFolder)
}

// possibleDirs are the folders that some writer would have used, Java's first.
func (l dataLayout) possibleDirs(partition *table.Partition, bucket int32) []string {
	dirs := []string{l.bucketDir(partition, bucket)}
	add := func(spell spelling, escape func(string) string) {
		if dir := l.spelledDir(partition, bucket, spell, escape); dir != "" && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	add(pythonSpelling, func(s string) string { return s })
	add(legacySpelling, text.EscapeFolder)
	add(castSpelling(time.UTC), text.EscapeFolder)
	if slices.ContainsFunc(partition.Spec.Fields, func(f table.PartitionField) bool { return f.Type.Kind == schema.TimestampTZ }) {
		for offset := -12 * time.Hour; offset <= 14*time.Hour; offset += 15 * time.Minute {
			add(castSpelling(time.FixedZone("", int(offset.Seconds()))), text.EscapeFolder)
		}
	}
	return dirs
}

// spelledDir is empty if a value would lead out of its folder.
func (l dataLayout) spelledDir(partition *table.Partition, bucket int32, spell spelling, escape func(string) string) string {
	elements := []string{l.directory}
	for i, field := range partition.Spec.Fields {
		name := ""
		if value := partition.Values[i]; value != nil {
			name = spell(field.Type, value)
		}
		if isBlank(name) {
			name = l.defaultName
		}
		element := escape(field.Name) + "=" + escape(name)
		if slices.Contains(strings.Split(element, "/"), "..") {
			return ""
		}
		elements = append(elements, element)
	}
	if bucket == postponeBucket {
		return path.Join(append(elements, "bucket-postpone")...)
	}
	return path.Join(append(elements, "bucket-"+strconv.Itoa(int(bucket)))...)
}

// bucketOfEntry is the bucket that a data file belongs to.
func bucketOfEntry(entry *manifest.Entry) bucketKey {
	return bucketKey{string(entry.Partition), entry.Bucket}
}
