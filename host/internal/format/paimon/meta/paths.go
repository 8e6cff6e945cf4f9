package meta

import (
	"iter"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/base/text"
	"maintd/host/internal/format/paimon/binaryrow"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/table"
)

// postponeBucket holds rows that are yet to be hashed into real buckets.
const postponeBucket = -2

// DataLayout says which folder a bucket's files are in, below the table's
// folder or an external root.
type DataLayout struct {
	Directory   string
	DefaultName string
	Spell       spelling
}

func NewDataLayout(options tableschema.Options) DataLayout {
	layout := DataLayout{
		Directory:   options.Text("data-file.path-directory", ""),
		DefaultName: options.Text("partition.default-name", "__DEFAULT_PARTITION__"),
		Spell:       LegacySpelling,
	}
	if !options.Bool("partition.legacy-name", true) {
		layout.Spell = castSpelling(time.UTC)
	}
	return layout
}

func (l DataLayout) Spec(s *tableschema.Schema) *table.Spec {
	spec := &table.Spec{}
	for _, key := range s.PartitionKeys {
		spec.Fields = append(spec.Fields, table.PartitionField{
			Name: key.Name, SourceID: key.ID, Type: key.Type,
			Spell:      func(value schema.Value) string { return l.Spell(key.Type, value) },
			IsSpelling: func(text string) bool { return l.isSpelling(key.Type, text) },
			NullName:   l.DefaultName,
		})
	}
	return spec
}

// BucketDir is the folder as Java spells it.
func (l DataLayout) BucketDir(partition *table.Partition, bucket int32) string {
	return l.spelledDir(partition, bucket, l.Spell, text.EscapeFolder)
}

// PossibleDirs are the folders that some writer would have used, Java's first.
func (l DataLayout) PossibleDirs(partition *table.Partition, bucket int32) []string {
	dirs := []string{l.BucketDir(partition, bucket)}
	add := func(spell spelling, escape func(string) string) {
		if dir := l.spelledDir(partition, bucket, spell, escape); dir != "" && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	add(pythonSpelling, func(s string) string { return s })
	add(LegacySpelling, text.EscapeFolder)
	add(castSpelling(time.UTC), text.EscapeFolder)
	if slices.ContainsFunc(partition.Spec.Fields, func(f table.PartitionField) bool { return f.Type.Kind == schema.TimestampTZ }) {
		for offset := -12 * time.Hour; offset <= 14*time.Hour; offset += 15 * time.Minute {
			add(castSpelling(time.FixedZone("", int(offset.Seconds()))), text.EscapeFolder)
		}
	}
	return dirs
}

// spelledDir is empty if a value would lead out of its folder.
func (l DataLayout) spelledDir(partition *table.Partition, bucket int32, spell spelling, escape func(string) string) string {
	elements := []string{l.Directory}
	for i, field := range partition.Spec.Fields {
		name := ""
		if value := partition.Values[i]; value != nil {
			name = spell(field.Type, value)
		}
		if IsBlank(name) {
			name = l.DefaultName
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

// BucketOfEntry is the bucket that a data file belongs to.
func BucketOfEntry(entry *manifest.Entry) BucketKey {
	return BucketKey{string(entry.Partition), entry.Bucket}
}

const IndexInDataDirOption = "index-file-in-data-file-dir"

// PossibleDirsUnder returns the folders that writers could give a bucket under a schema, Java's
// first.
func PossibleDirsUnder(s *tableschema.Schema, bucket BucketKey) ([]string, error) {
	values, err := binaryrow.Decode([]byte(bucket.Partition), s.PartitionTypes())
	if err != nil {
		return nil, err
	}
	layout := NewDataLayout(s.Options)
	return layout.PossibleDirs(&table.Partition{Spec: layout.Spec(s), Values: values}, bucket.Bucket), nil
}

// BucketKey names one bucket of one partition.
type BucketKey struct {
	Partition string // the binary row, which is never encoded anew
	Bucket    int32
}

// VectorKey names the data file that a deletion vector applies to.
type VectorKey struct {
	BucketKey
	Name string
}

func BucketOfIndex(index *manifest.IndexEntry) BucketKey {
	return BucketKey{string(index.Partition), index.Bucket}
}

// Vectors yields the deletion vectors of an index manifest, and passes over null ones.
func Vectors(indexes []manifest.IndexEntry) iter.Seq2[VectorKey, *manifest.DeletionVector] {
	return func(yield func(VectorKey, *manifest.DeletionVector) bool) {
		for i := range indexes {
			bucket := BucketOfIndex(&indexes[i])
			for _, vector := range indexes[i].Vectors {
				if vector != nil && !yield(VectorKey{bucket, vector.DataFile}, vector) {
					return
				}
			}
		}
	}
}
