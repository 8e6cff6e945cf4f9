package scan

import (
	"cmp"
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

// GlobalScope is the scope of an equality delete whose spec is unpartitioned.
const GlobalScope = ""

// DeleteID tells deletes apart. One Puffin file may hold many vectors.
type DeleteID struct {
	Location string
	Blob     manifest.Blob
	Sequence int64
}

// DeleteFile is a live delete file or deletion vector.
type DeleteFile struct {
	DeleteID
	EntryPosition
	Rows, Size int64
	Partition  *table.Partition
	Scope      string // its manifest.PartitionKey, or GlobalScope
	IsEquality bool
	IsVector   bool
	Referenced string     // the one data file that it covers, if it is so scoped
	Keys       []keyRange // the columns that an equality delete compares
	problem    string     // what maintd cannot apply about it, if anything
	// HasUnknownPartition says that its manifest lacks a field of the spec.
	HasUnknownPartition bool
	// FileSequence is that of the commit that added it, or table.Unknown.
	FileSequence int64
	// Date is zero until the scan's deletes have been dated.
	Date Date
}

// EntryPosition is where a file is listed.
type EntryPosition struct {
	Manifest *manifest.File
	Ordinal  int
}

// ReadDeletes returns the live entries of each delete manifest. Key columns take
// their types from columns, so that the bounds of all files can be compared.
func ReadDeletes(
	ctx context.Context, reader *manifest.Reader, layout, columns *meta.Layout, manifests []*manifest.File,
) ([][]*DeleteFile, error) {
	return readDeletes(ctx, reader, layout, columns, manifests, HasLiveDeletes)
}

func readDeletes(ctx context.Context, reader *manifest.Reader, layout, columns *meta.Layout, manifests []*manifest.File,
	wanted func(*manifest.File) bool,
) ([][]*DeleteFile, error) {
	found := make([][]*DeleteFile, len(manifests))
	err := EachManifest(ctx, reader, layout, manifests, wanted, func(i int, m *manifest.Manifest) error {
		lacksField := m.MissingPartitionField() != ""
		return m.EachLive(func(e *manifest.Entry) error {
			d, err := newDeleteFile(m, e, columns)
			if err != nil {
				return err
			}
			d.HasUnknownPartition = lacksField
			found[i] = append(found[i], d)
			return nil
		})
	})
	return found, err
}

// IdentifyDelete returns what an entry says of a delete file, apart from its keys.
func IdentifyDelete(m *manifest.Manifest, e *manifest.Entry) *DeleteFile {
	d := &DeleteFile{
		DeleteID: DeleteID{e.Location, e.Blob(), e.Sequence}, EntryPosition: EntryPosition{m.File, e.Ordinal},
		Rows: e.Rows, Size: e.Size, Partition: e.Partition, Scope: manifest.PartitionKey(e.Partition),
		IsEquality: e.Content == manifest.EqualityDeletes, Referenced: e.ReferencedFile(), FileSequence: e.FileSequence,
	}
	d.IsVector = !d.IsEquality && strings.EqualFold(e.Format, "puffin")
	if d.IsEquality && m.Spec.IsUnpartitioned() {
		d.Scope = GlobalScope
	}
	return d
}

func newDeleteFile(m *manifest.Manifest, e *manifest.Entry, columns *meta.Layout) (*DeleteFile, error) {
	d := IdentifyDelete(m, e)
	switch {
	case e.Encrypted:
		d.problem = "is encrypted"
	case d.IsVector && (d.Referenced == "" || !e.IsVector()):
		d.problem = "is a deletion vector without its data file or offset"
	case !d.IsVector && !strings.EqualFold(e.Format, "parquet"):
		d.problem = "is stored as " + e.Format + ", not Parquet"
	}
	if !d.IsEquality {
		return d, nil
	}
	var fields []schema.Field
	for _, id := range slices.Compact(slices.Sorted(slices.Values(e.EqualityIDs()))) {
		field, found, err := columns.Column(id)
		if err != nil {
			return nil, err
		}
		if !found || !field.Type.Kind.IsPrimitive() {
			field = schema.Field{ID: id}
			d.problem = fmt.Sprintf("compares field %d, which is not a primitive column in any schema", id)
		}
		fields = append(fields, field)
	}
	d.Keys = keyRanges(e, fields)
	if len(fields) == 0 {
		d.problem = "names no columns to compare"
	}
	return d, nil
}

// KeyIDs returns the columns that an equality delete compares.
func (d *DeleteFile) KeyIDs() []int {
	ids := make([]int, len(d.Keys))
	for i, key := range d.Keys {
		ids[i] = key.ID
	}
	return ids
}

// DeleteIndex finds the deletes that apply to a data file, by Java's rules.
type DeleteIndex struct {
	All     []*DeleteFile
	byFile  map[string][]*DeleteFile
	byScope map[string][]*deleteTree
}

// NewDeleteIndex indexes the given deletes.
func NewDeleteIndex(all []*DeleteFile) *DeleteIndex {
	index := &DeleteIndex{All: all, byFile: map[string][]*DeleteFile{}, byScope: map[string][]*deleteTree{}}
	type family struct{ scope, shape string }
	families := map[family][]*DeleteFile{}
	for _, d := range all {
		if d.Referenced != "" {
			index.byFile[d.Referenced] = append(index.byFile[d.Referenced], d)
			continue
		}
		key := family{d.Scope, d.shape()}
		families[key] = append(families[key], d)
	}
	for key, deletes := range families {
		index.byScope[key.scope] = append(index.byScope[key.scope], newDeleteTree(deletes))
	}
	return index
}

// Without returns an index of the deletes that are not ruled out.
func (index *DeleteIndex) Without(isRuledOut func(*DeleteFile) bool) *DeleteIndex {
	return NewDeleteIndex(slices.DeleteFunc(slices.Clone(index.All), isRuledOut))
}

// keyColumns returns every column that an equality delete compares.
func (index *DeleteIndex) keyColumns(layout *meta.Layout) (fields []schema.Field, err error) {
	ids := map[int]bool{}
	for _, d := range index.All {
		for _, key := range d.Keys {
			ids[key.ID] = true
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

// DeleteSummary sums up the deletes of one data file.
type DeleteSummary struct {
	Files   int
	rows    int64  // of those that are scoped to the file
	Problem string // why they cannot be applied, if so
}

// Find sums up the deletes that apply to a file. Given a set, it adds them to the set, and the sum is
// then incomplete.
func (index *DeleteIndex) Find(f *table.File, set *DeleteSet) (found DeleteSummary) {
	if len(index.All) == 0 {
		return found
	}
	own, hasVector := index.ScopedTo(f)
	for _, d := range own {
		set.add(d)
		found.Files, found.rows = found.Files+1, found.rows+d.Rows
		if d.problem != "" {
			found.Problem = "a delete file that applies " + d.problem
		} else if hasVector && (len(own) > 1 || d.Sequence < f.MinSequence) {
			found.Problem = "the file has several deletion vectors, or one that is older than itself"
		}
	}
	shared := index.FindShared(f, hasVector, set)
	found.Files, found.Problem = found.Files+shared.Files, cmp.Or(shared.Problem, found.Problem)
	return found
}

// FindShared is Find for the deletes that do not name the file. A vector takes the place of position deletes.
func (index *DeleteIndex) FindShared(f *table.File, hasVector bool, set *DeleteSet) (found DeleteSummary) {
	for _, scope := range []string{GlobalScope, manifest.PartitionKey(f.Partition)} {
		for _, tree := range index.byScope[scope] {
			example := tree.example
			if hasVector && !example.IsEquality {
				continue
			}
			if q, possible := newDeleteQuery(f, example); possible {
				n := tree.find(q, set)
				found.Files += n
				if n > 0 && example.problem != "" {
					found.Problem = "a delete file that applies " + example.problem
				}
			}
		}
	}
	return found
}

// ScopedTo returns the deletes that name a file. A deletion vector replaces all its position deletes.
func (index *DeleteIndex) ScopedTo(f *table.File) (own []*DeleteFile, hasVector bool) {
	named := index.byFile[f.Location]
	hasVector = slices.ContainsFunc(named, func(d *DeleteFile) bool { return d.IsVector })
	for _, d := range named {
		if d.IsVector || !hasVector && d.Sequence >= f.MinSequence {
			own = append(own, d)
		}
	}
	return own, hasVector
}

// ApplyingTo returns the deletes of any of the files.
func (index *DeleteIndex) ApplyingTo(files []*table.File) *DeleteSet {
	set := &DeleteSet{Has: map[*DeleteFile]bool{}, complete: map[*treeNode]bool{}}
	for _, f := range files {
		index.Find(f, set)
	}
	return set
}

// Covers reports whether readers look for a file's rows in a position delete file.
func (d *DeleteFile) Covers(f *table.File) bool {
	return d.Sequence >= f.MinSequence &&
		(d.Referenced == f.Location || d.Referenced == "" && d.Scope == manifest.PartitionKey(f.Partition))
}

// MayMatch reports whether metrics allow that a file has one of a delete's keys.
func (d *DeleteFile) MayMatch(f *table.File) bool {
	q, possible := newDeleteQuery(f, d)
	q.sequence = 0
	return possible && newDeleteTree([]*DeleteFile{d}).find(q, nil) > 0
}
