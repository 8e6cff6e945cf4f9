package variant

import (
	"bytes"
	"testing"

	arrowvariant "github.com/apache/arrow-go/v18/parquet/variant"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

// reshred shreds one variant, and returns the value that is assembled from that.
func reshred(t *testing.T, storage column.Storage, metadata, value []byte) ([]byte, error) {
	list := schema.Type{Kind: schema.List, Fields: []schema.Field{{Type: schema.Type{Kind: schema.Int16}}}}
	decimal := schema.Type{Kind: schema.Decimal, Precision: 20, Scale: 1}
	shredding := object("a", list, "b", object("a", schema.Type{Kind: schema.String}), "c", decimal)
	columns, dialect := schema.Schema{{ID: 1, Name: "v", Type: untyped}}, DialectOf(storage)
	plain, _ := column.NewLayout(columns, storage)
	shredded, _ := column.NewLayout(Shred(columns, map[int]schema.Type{1: shredding}, dialect), storage)
	shredder, _ := NewShredder(plain, shredded, func(int64) error { return nil })
	assembler, _ := NewAssembler(shredded.Root.Children[0], dialect)

	batch := column.NewBatch(plain.Leaves)
	batch.Rows = 1
	batch.Columns[child(plain.Root.Children[0], metadataName).Leaf.Index].AppendScalar(metadata)
	batch.Columns[child(plain.Root.Children[0], valueName).Leaf.Index].AppendScalar(value)
	batch, err := shredder.Shred(batch, 0, 1)
	if err != nil {
		return nil, err
	}
	var stored []*column.Column
	for _, leaf := range assembler.Leaves() {
		stored = append(stored, batch.Columns[leaf.Index])
	}
	if err := assembler.Assemble(stored); err != nil {
		t.Fatalf("what was shredded cannot be assembled: %v", err)
	}
	return assembler.Value.Value(0), nil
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
