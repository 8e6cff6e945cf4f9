package merge

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
)

// keyReader reads the keys of one set of fields from delete and data files. A key
// starts with the number of a scope, so that one table serves all scopes.
type keyReader struct {
	w      *rewrite.Workspace
	layout *column.Layout
	scopes map[string]scope
	key    []byte

	// Reading the deletes fills these, and they then spare most rows their key.
	filter *rowFilter
	pruner *pruner
}

type scope struct {
	number uint64
	newest int64 // the highest sequence of its delete files
}

// record is a key with its file's sequence and, in a data file, its rowNumber.
type record struct {
	key           []byte
	sequence, row int64
}

// records calls use with each of some records, whose key is valid until it returns.
type records func(use func(record) error) error

func newKeyReader(w *rewrite.Workspace, all schema.Schema, files []EqualityFile) (*keyReader, error) {
	fields, location := files[0].Fields, files[0].Input.Location
	if len(fields) == 0 {
		return nil, fmt.Errorf("%s names no fields to compare", location)
	}
	for _, id := range fields {
		if len(keyColumns(all, []int{id})) == 0 {
			return nil, fault.Unsupportedf("%s compares field %d, which is not a primitive field outside lists and maps in any schema", location, id)
		}
	}
	layout, err := w.NewLayout(keyColumns(all, fields))
	r := &keyReader{w: w, layout: layout, scopes: map[string]scope{}}
	for _, file := range files {
		s, ok := r.scopes[file.Reach.Scope]
		if !ok {
			s = scope{uint64(len(r.scopes)), file.Reach.Sequence}
		}
		r.scopes[file.Reach.Scope] = scope{s.number, max(s.newest, file.Reach.Sequence)}
	}
	return r, err
}

// prepare makes the filter and the pruner, for so many keys and rows. Together they take up to a quarter of the room.
func (r *keyReader) prepare(files []EqualityFile, keys, rows, room int64) (release func(), err error) {
	const minIndexBytes, fewKeys = 64 << 10, 1 << 14
	limit := max(room*3/16, minIndexBytes)
	if keys > max(rows/rowsPerKey, fewKeys) { // sorting them would cost more than it could save
		limit = 0
	}
	index, held := newKeyIndex(r.w, r.layout.Leaves, min(limit, math.MaxInt32)), r.w.Hold()
	r.pruner = &pruner{index: index, files: files, held: r.w.Hold()}
	r.filter, err = newRowFilter(held, keys, room/16)
	return func() {
		held.Release()
		index.held.Release()
		r.pruner.held.Release()
	}, err
}

// keyColumns keeps the given fields and the structs around them. All become
// optional, as a file may be older or newer than a field.
func keyColumns(fields []schema.Field, ids []int) []schema.Field {
	var kept []schema.Field
	for _, field := range fields {
		field.Required = false
		keep := field.Type.Kind.IsPrimitive() && slices.Contains(ids, field.ID)
		if field.Type.Kind == schema.Struct {
			field.Type.Fields = keyColumns(field.Type.Fields, ids)
			keep = len(field.Type.Fields) > 0
		}
		if keep {
			kept = append(kept, field)
		}
	}
	return kept
}

// keyOf tells a null struct from a struct of nulls, as Java does.
func (r *keyReader) keyOf(s scope, batch *column.Batch, row int) []byte {
	key := binary.AppendUvarint(r.key[:0], s.number)
	for _, c := range batch.Columns {
		key = append(key, byte(c.Def[row]))
		if !c.IsNull(row) {
			key = appendStored(key, c.Leaf, c.Scalar(row))
		}
	}
	r.key = key
	return key
}

func (r *keyReader) deletes(ctx context.Context, files []EqualityFile) records {
	inputs := make([]rewrite.Input, len(files))
	for i, file := range files {
		inputs[i] = file.Input
	}
	return func(use func(record) error) error {
		return r.w.Scan(ctx, inputs, r.layout, func(batch *column.Batch, place rewrite.Place) error {
			r.filter.add(batch)
			if err := r.pruner.index.add(batch, place.Input); err != nil {
				return err
			}
			reach := files[place.Input].Reach
			s := r.scopes[reach.Scope]
			for row := range batch.Rows {
				if err := use(record{key: r.keyOf(s, batch, row), sequence: reach.Sequence}); err != nil {
					return err
				}
			}
			return nil
		})
	}
}

// reaching returns the scopes that have a delete file which applies to a data file.
func (r *keyReader) reaching(data Reach) []scope {
	var scopes []scope
	for _, name := range slices.Compact([]string{"", data.Scope}) {
		if s, ok := r.scopes[name]; ok && s.newest > data.Sequence {
			scopes = append(scopes, s)
		}
	}
	return scopes
}

// rows gives each row that may match, once for every scope that reaches it.
func (r *keyReader) rows(ctx context.Context, inputs []rewrite.Input, data []Reach) records {
	var reached []rewrite.Input
	var indexes []int
	for i, input := range inputs {
		if len(r.reaching(data[i])) > 0 {
			reached, indexes = append(reached, input), append(indexes, i)
		}
	}
	prunerOf := func(n int) rewrite.Pruner { return r.pruner.of(data[indexes[n]]) }
	return func(use func(record) error) error {
		return r.w.ScanPruned(ctx, reached, r.layout, prunerOf, func(batch *column.Batch, place rewrite.Place) error {
			input, passed := indexes[place.Input], r.filter.pass(batch)
			for _, s := range r.reaching(data[input]) {
				for _, row := range passed {
					number := rowNumber(input, place.Position+int64(row))
					if err := use(record{r.keyOf(s, batch, int(row)), data[input].Sequence, number}); err != nil {
						return err
					}
				}
			}
			return nil
		})
	}
}
