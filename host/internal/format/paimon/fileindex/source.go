package fileindex

import (
	"errors"
	"slices"

	"maintd/host/internal/engine/rewrite/column"
)

// source finds an index's values in batches.
type source struct {
	values *column.Leaf
	// mapKeys is set if the values are those that a map has for mapKey.
	mapKeys *column.Leaf
	mapKey  string
}

func newSource(index *definition, layout *column.Layout) source {
	columns := layout.Root.Children
	node := columns[slices.IndexFunc(columns, func(n *column.Node) bool { return n.ID == index.column.ID })]
	if index.mapKey == nil {
		return source{values: node.Leaf}
	}
	return source{values: node.Children[1].Leaf, mapKeys: node.Children[0].Leaf, mapKey: *index.mapKey}
}

// each visits the rows that have a value, in order.
func (s source) each(batch *column.Batch, visit func(row int, stored []byte) error) error {
	if s.mapKeys != nil {
		return s.eachInMap(batch, visit)
	}
	values, next := batch.Columns[s.values.Index], 0
	for row := range batch.Rows {
		if values.IsNull(row) {
			continue
		}
		if err := visit(row, values.Value(next)); err != nil {
			return err
		}
		next++
	}
	return nil
}

var errRepeatedKey = errors.New("a row has that key twice, and the index can hold one value for each row")

// eachInMap relies on a map's two leaves having the same levels: one for each entry, or for a map without any.
func (s source) eachInMap(batch *column.Batch, visit func(row int, stored []byte) error) error {
	keys, values := batch.Columns[s.mapKeys.Index], batch.Columns[s.values.Index]
	row, lastFound := -1, -1
	nextKey, nextValue := 0, 0
	for level, repetition := range keys.Rep {
		if repetition == 0 {
			row++
		}
		if keys.Def[level] < s.mapKeys.MaxDef {
			continue
		}
		hasValue := values.Def[level] == s.values.MaxDef
		if string(keys.Value(nextKey)) == s.mapKey {
			if row == lastFound {
				return errRepeatedKey
			}
			lastFound = row
			if hasValue {
				if err := visit(row, values.Value(nextValue)); err != nil {
					return err
				}
			}
		}
		nextKey++
		if hasValue {
			nextValue++
		}
	}
	return nil
}
