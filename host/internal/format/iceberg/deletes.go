package iceberg

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/table"
)

// everywhere is the scope of an equality delete whose spec is unpartitioned.
const everywhere = ""

// deleteID tells deletes apart. One Puffin file may hold many vectors.
type deleteID struct {
	location string
	blob     manifest.Blob
	sequence int64
}

// deleteFile is a live delete file or deletion vector.
type deleteFile struct {
	deleteID
	entryPlace
	rows, size int64
	partition  *table.Partition
	scope      string // its manifest.PartitionKey, or everywhere
	isEquality bool
	isVector   bool
	referenced string     // the one data file that it covers, if it is so scoped
	keys       []keyRange // the columns that an equality delete compares
	unreadable string     // what maintd cannot apply about it, if anything
}

// entryPlace is where a file is listed.
type entryPlace struct {
	manifest *manifest.File
	ordinal  int
}

// readDeletes returns the live entries of each delete manifest. Key columns take
// their types from columns, so that the bounds of all files can be compared.
func readDeletes(ctx context.Context, reader *manifest.Reader, layout, columns *meta.Layout, manifests []*manifest.File) ([][]*deleteFile, error) {
	found := make([][]*deleteFile, len(manifests))
	err := eachManifest(ctx, reader, layout, manifests, holdsDeletes, func(i int, m *manifest.Manifest) error {
		return m.EachLive(func(e *manifest.Entry) error {
			d, err := newDeleteFile(m, e, columns)
			found[i] = append(found[i], d)
			return err
		})
	})
	return found, err
}

func newDeleteFile(m *manifest.Manifest, e *manifest.Entry, columns *meta.Layout) (*deleteFile, error) {
	d := &deleteFile{
		deleteID: deleteID{e.Location, e.Blob(), e.Sequence}, entryPlace: entryPlace{m.File, e.Ordinal},
		rows: e.Rows, size: e.Size, partition: e.Partition, scope: manifest.PartitionKey(e.Partition),
		isEquality: e.Content == manifest.EqualityDeletes, referenced: e.ReferencedFile(),
	}
	d.isVector = !d.isEquality && strings.EqualFold(e.Format, "puffin")
	switch {
	case e.Encrypted:
		d.unreadable = "is encrypted"
	case d.isVector && (d.referenced == "" || !e.IsVector()):
		d.unreadable = "is a deletion vector without its data file or offset"
	case !d.isVector && !strings.EqualFold(e.Format, "parquet"):
		d.unreadable = "is stored as " + e.Format + ", not Parquet"
	}
	if !d.isEquality {
		return d, nil
	}
	if m.Spec.IsUnpartitioned() {
		d.scope = everywhere
	}
	var fields []schema.Field
	for _, id := range slices.Compact(slices.Sorted(slices.Values(e.EqualityIDs()))) {
		field, found, err := columns.Column(id)
		if err != nil {
			return nil, err
		}
		if !found || !field.Type.Kind.IsPrimitive() {
			field, d.unreadable = schema.Field{ID: id}, fmt.Sprintf("compares field %d, which is not a primitive column in any schema", id)
		}
		fields = append(fields, field)
	}
	if d.keys = keyRanges(e, fields); len(fields) == 0 {
		d.unreadable = "names no columns to compare"
	}
	return d, nil
}

func (d *deleteFile) keyIDs() []int {
	ids := make([]int, len(d.keys))
	for i, key := range d.keys {
		ids[i] = key.id
	}
	return ids
}

// deleteIndex finds the deletes that apply to a data file, by Java's rules.
type deleteIndex struct {
	all     []*deleteFile
	byFile  map[string][]*deleteFile
	byScope map[string][]*deleteTree
}

func newDeleteIndex(all []*deleteFile) *deleteIndex {
	index := &deleteIndex{all: all, byFile: map[string][]*deleteFile{}, byScope: map[string][]*deleteTree{}}
	type family struct{ scope, shape string }
	families := map[family][]*deleteFile{}
	for _, d := range all {
		if d.referenced != "" {
			index.byFile[d.referenced] = append(index.byFile[d.referenced], d)
			continue
		}
		key := family{d.scope, d.shape()}
		families[key] = append(families[key], d)
	}
	for key, deletes := range families {
		index.byScope[key.scope] = append(index.byScope[key.scope], newDeleteTree(deletes))
	}
	return index
}

// keyColumns returns every column that an equality delete compares.
func (index *deleteIndex) keyColumns(layout *meta.Layout) (fields []schema.Field, err error) {
	ids := map[int]bool{}
	for _, d := range index.all {
		for _, key := range d.keys {
			ids[key.id] = true
		}
	}
	for _, id := range slices.Sorted(maps.Keys(ids)) {
		field, found, err := layout.Column(id)
		if err != nil {
			return nil, err
		}
		if found {
			fields = append(fields, field)
		}
	}
	return fields, nil
}

// applying sums up the deletes of one data file.
type applying struct {
	files   int
	rows    int64  // of those that are scoped to the file
	problem string // why they cannot be applied, if so
}

// find sums up a file's deletes. Given a set, it adds them to it instead.
func (index *deleteIndex) find(f *table.File, set *deleteSet) (found applying) {
	if len(index.all) == 0 {
		return found
	}
	own, hasVector := index.own(f)
	for _, d := range own {
		set.add(d)
		found.files, found.rows = found.files+1, found.rows+d.rows
		if d.unreadable != "" {
			found.problem = "a delete file that applies " + d.unreadable
		} else if hasVector && (len(own) > 1 || d.sequence < f.MinSequence) {
			found.problem = "the file has several deletion vectors, or one that is older than itself"
		}
	}
	for _, scope := range []string{everywhere, manifest.PartitionKey(f.Partition)} {
		for _, tree := range index.byScope[scope] {
			like := tree.like
			if hasVector && !like.isEquality {
				continue
			}
			if p, possible := newProbe(f, like); possible {
				n := tree.find(p, set)
				if found.files += n; n > 0 && like.unreadable != "" {
					found.problem = "a delete file that applies " + like.unreadable
				}
			}
		}
	}
	return found
}

// own returns the deletes that are scoped to a file. A deletion vector stands in
// for all position deletes.
func (index *deleteIndex) own(f *table.File) (own []*deleteFile, hasVector bool) {
	named := index.byFile[f.Location]
	hasVector = slices.ContainsFunc(named, func(d *deleteFile) bool { return d.isVector })
	for _, d := range named {
		if d.isVector || !hasVector && d.sequence >= f.MinSequence {
			own = append(own, d)
		}
	}
	return own, hasVector
}

// applyingTo returns the deletes of any of the files.
func (index *deleteIndex) applyingTo(files []*table.File) *deleteSet {
	set := &deleteSet{has: map[*deleteFile]bool{}, whole: map[*box]bool{}}
	for _, f := range files {
		index.find(f, set)
	}
	return set
}
