package keyed

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/store"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// The columns of a test's rows, which are also their ids.
const (
	colKey = iota
	colSubKey
	colVersion
	colAmount
	colText
	colSequence
	colKind
)

type row = []schema.Value

func typed(id int, name string, kind schema.Kind, required bool) schema.Field {
	return schema.Field{ID: id, Name: name, Type: schema.Type{Kind: kind}, Required: required}
}

var columns = schema.Schema{
	typed(colKey, "key", schema.Int64, true), typed(colSubKey, "sub", schema.String, false),
	typed(colVersion, "version", schema.Int32, false), typed(colAmount, "amount", schema.Int64, false), typed(colText, "text", schema.String, false),
	typed(colSequence, "sequence", schema.Int64, true), typed(colKind, "kind", schema.Int8, true),
}

// bucket is files on disk, newest first.
type bucket struct {
	testing.TB
	dir    string
	engine *rewrite.Engine
	merge  Merge
}

func newBucket(t testing.TB, rules Rules, memory int64) *bucket {
	return &bucket{
		TB: t, dir: t.TempDir(), engine: &rewrite.Engine{Store: store.New(nil), Budget: budget.New(memory), Threads: 1, SpillDir: t.TempDir()},
		merge: Merge{Rules: &rules, Values: columns[:colSequence], Sequence: columns[colSequence], Kind: columns[colKind]},
	}
}

func (b *bucket) keyOf(r row) row { return r[:len(b.merge.Rules.Key)] }

func (b *bucket) add(rows ...row) {
	location := filepath.Join(b.dir, fmt.Sprint(len(b.merge.Files), ".parquet"))
	task := rewrite.Task{Schema: columns, Writer: rewrite.WriterSettings{Codec: "uncompressed"}, Locate: func(int) string { return location }}
	written := must(rewrite.WriteRows(b.Context(), b.engine.Store, task, rows))[0]
	input := rewrite.Input{Location: location, Size: written.Size, Rows: written.Rows}
	b.merge.Files = slices.Insert(b.merge.Files, 0, File{Input: input, Min: b.keyOf(rows[0]), Max: b.keyOf(rows[len(rows)-1])})
}

func (b *bucket) each(start func() rewrite.Consumer) error {
	task := rewrite.Task{Schema: columns}
	b.merge.Install(&task)
	return b.engine.Read(b.Context(), task, nil, func(*rewrite.Workspace) (rewrite.Consumer, error) { return start(), nil })
}

func (b *bucket) merged() (rows []row, err error) {
	err = b.each(func() rewrite.Consumer {
		rows = nil
		return func(batch *column.Batch) error {
			for i := range batch.Rows {
				values := make(row, len(columns))
				for j, c := range batch.Columns {
					if !c.IsNull(i) {
						values[j] = c.Leaf.Decode(c.Scalar(i))
					}
				}
				rows = append(rows, values)
			}
			return nil
		}
	})
	return rows, err
}
