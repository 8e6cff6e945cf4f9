package iceberg

import (
	"context"
	"path/filepath"
	"testing"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/iceberg/catalog"
	"maintd/host/internal/format/iceberg/commit"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

func TestADeleteIsCarriedOverAWideningOfThePartitionColumn(t *testing.T) {
	for wider, narrow := range map[string]struct {
		kind  schema.Kind
		value schema.Value
	}{"long": {schema.Int32, int64(-7)}, "double": {schema.Float, 1.5}} {
		t.Run(wider, func(t *testing.T) {
			f := &fixture{T: t, dir: filepath.Join(t.TempDir(), "t"), plain: store.New(nil)}
			f.appender = must(Format.CreateSample(t.Context(), f.plain, f.dir, table.Sample{
				Schema:      schema.Schema{{Name: "id", Type: schema.Type{Kind: schema.Int64}}, {Name: "p", Type: schema.Type{Kind: narrow.kind}}},
				PartitionBy: []string{"p"},
			}))
			f.handle = must(Format.OpenFolder(t.Context(), table.CatalogSettings{Store: f.plain}, f.dir))
			f.check(f.appender.Append(t.Context(), [][][]schema.Value{{{int64(1), narrow.value}}, {{int64(2), narrow.value}}}))
			p := f.prepare()

			f.edit(func(d object) { d["schemas"].([]any)[0].(object)["fields"].([]any)[1].(object)["type"] = wider })
			s := f.plainScan(table.ScanOptions{})
			f.deleteFirstRow(s, s.Units()[0].Files[0], false)
			f.expectIDs(2)

			f.check(f.commit(p))
			f.expectIDs(2)
		})
	}
}

// mistaken reports a commit that landed as lost, as a catalog does if a gateway
// repeats the request and the look at the table afterwards comes too early.
type mistaken struct{ catalog.Pointer }

func (p mistaken) Commit(ctx context.Context, base *meta.Table, change meta.Change) error {
	if err := p.Pointer.Commit(ctx, base, change); err != nil {
		return err
	}
	return commit.ErrStale
}

func TestACommitThatLandedDespiteARefusalKeepsItsFiles(t *testing.T) {
	withDeletes(t, func(f *fixture, p prepared) {
		f.deleteID(1)
		f.table().wrapPointer(func(p catalog.Pointer) catalog.Pointer { return mistaken{p} })
		f.check(f.commit(p))
		f.expectIDs(3, 5, 6)
	})
}

func TestOutputsWhoseSpecWasRemovedMeanwhileAreAConflict(t *testing.T) {
	f := newFixture(t, nil)
	used := decodeJSON(f.metadata().Stored)["partition-specs"].([]any)
	f.edit(func(d object) {
		d["partition-specs"], d["default-spec-id"] = []any{used[0], object{"spec-id": 1, "fields": []any{}}}, 1
	})
	p := f.prepare()
	f.edit(func(d object) { d["partition-specs"], d["default-spec-id"] = used, 0 })
	f.refused(f.commit(p), fault.Conflict, "partition spec 1")
	f.expect(4)
}
