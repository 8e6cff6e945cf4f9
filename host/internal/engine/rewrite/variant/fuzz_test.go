package variant

import (
	"bytes"
	"testing"

	arrowvariant "github.com/apache/arrow-go/v18/parquet/variant"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

// shredderFor returns a shredder, and a batch for it with one variant.
func shredderFor(storage column.Storage, metadata, value []byte) (*Shredder, *column.Batch) {
	list := schema.Type{Kind: schema.List, Fields: []schema.Field{{Type: schema.Type{Kind: schema.Int16}}}}
	decimal := schema.Type{Kind: schema.Decimal, Precision: 20, Scale: 1}
	shredding := object("a", list, "b", object("a", schema.Type{Kind: schema.String}), "c", decimal)
	columns, dialect := schema.Schema{{ID: 1, Name: "v", Type: untyped}}, DialectOf(storage)
	plain, _ := column.NewLayout(columns, storage)
	shredded, _ := column.NewLayout(Shred(columns, map[int]schema.Type{1: shredding}, dialect), storage)
	shredder, _ := NewShredder(plain, shredded, func(int64) error { return nil })

	batch := column.NewBatch(plain.Leaves)
	batch.Rows = 1
	batch.Columns[child(plain.Root.Children[0], metadataName).Leaf.Index].AppendScalar(metadata)
	batch.Columns[child(plain.Root.Children[0], valueName).Leaf.Index].AppendScalar(value)
	return shredder, batch
}

// reshred shreds one variant, and returns the value that is assembled from that.
func reshred(t *testing.T, storage column.Storage, metadata, value []byte) ([]byte, error) {
	shredder, batch := shredderFor(storage, metadata, value)
	v := shredder.variants[0]
	if err := v.shredRow(batch, 0); err != nil {
		return nil, err
	}
	if err := v.verify(batch, 0, 1); err != nil {
		t.Fatalf("%x was shredded, and then: %v", value, err)
	}
	return v.assembler.Value.Value(0), nil
}

// Whatever the bytes, they are refused, or come back in a form that no further rewrite changes.
func FuzzShredding(f *testing.F) {
	for _, text := range []string{`{"c":1.5,"a":[1,300,null],"b":{"a":"x","z":[]},"d":true}`, `[{}]`, `"text"`} {
		v, err := arrowvariant.ParseJSON(text, false)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(v.Metadata().Bytes(), v.Bytes(), len(text)%2 == 0)
	}
	f.Fuzz(func(t *testing.T, metadata, value []byte, isPaimon bool) {
		storage := column.Storage{PlainVariant: isPaimon}
		once, err := reshred(t, storage, metadata, value)
		if err != nil {
			return
		}
		if twice, err := reshred(t, storage, metadata, once); err != nil || !bytes.Equal(once, twice) {
			t.Errorf("%x became %x, and then %x, %v", value, once, twice, err)
		}
	})
}
