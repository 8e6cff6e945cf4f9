package merge

import (
	"bytes"
	"fmt"

	"github.com/zeebo/xxh3"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

// Term is a value that a row has: that of a primitive field in no list or map.
type Term struct {
	ID int
	// Transform, if set, maps the values that are not null. It may return null.
	Transform func(schema.Value) (schema.Value, error)
}

// SortField is one term of an order.
type SortField struct {
	Term
	Descending bool
	// NullsLast holds whatever the direction.
	NullsLast bool
}

// Order is by Fields, and then along ZOrder. Rows that tie keep their order.
type Order struct {
	Fields []SortField
	ZOrder *ZOrder
}

func (o Order) isZero() bool { return len(o.Fields) == 0 && o.ZOrder == nil }

// Check refuses, by name, a field that rows cannot be ordered by.
func (o Order) Check(columns schema.Schema) error {
	layout, err := column.NewLayout(columns, column.Storage{})
	if err != nil {
		return err
	}
	_, err = o.bind(layout)
	return err
}

// keyer appends a row's key.
type keyer interface {
	appendKey(key []byte, batch *column.Batch, row int) ([]byte, error)
}

type keyers []keyer

func (k keyers) appendKey(key []byte, batch *column.Batch, row int) (_ []byte, err error) {
	for _, part := range k {
		if key, err = part.appendKey(key, batch, row); err != nil {
			return nil, err
		}
	}
	return key, nil
}

func (o Order) bind(layout *column.Layout) (keyers, error) {
	var parts keyers
	for _, field := range o.Fields {
		leaf, err := orderedLeaf(layout, field.ID)
		if err != nil {
			return nil, err
		}
		parts = append(parts, &fieldKeyer{SortField: field, leaf: leaf})
	}
	if o.ZOrder == nil {
		return parts, nil
	}
	curve, err := o.ZOrder.bind(layout)
	return append(parts, curve), err
}

func orderedLeaf(layout *column.Layout, id int) (*column.Leaf, error) {
	if leaf := layout.Scalar(id); leaf != nil {
		return leaf, nil
	}
	if node := findNode(layout.Root, id); node != nil {
		return nil, fault.Unsupportedf("rows cannot be ordered by %s, which is nested or lies in a list or map; name a primitive column", node.Name)
	}
	return nil, fault.Unsupportedf("rows cannot be ordered or partitioned by field %d, which the table no longer has", id)
}

func findNode(n *column.Node, id int) *column.Node {
	if n.ID == id {
		return n
	}
	for _, child := range n.Children {
		if found := findNode(child, id); found != nil && n.Kind != schema.Variant {
			return found
		}
	}
	return nil
}

// What a field's key starts with.
const (
	nullFirst byte = iota
	notNull
	nullLast
)

type fieldKeyer struct {
	SortField
	leaf *column.Leaf
	// recent spares a transform, which allocates, the values that it has just seen.
	recent [256]struct{ value, key []byte }
}

func (f *fieldKeyer) appendKey(key []byte, batch *column.Batch, row int) ([]byte, error) {
	c, start := batch.Columns[f.leaf.Index], len(key)
	switch {
	case c.IsNull(row):
	case f.Transform == nil:
		key = appendStored(append(key, notNull), f.leaf, c.Scalar(row))
	default:
		transformed, err := f.transformed(c.Scalar(row))
		if err != nil {
			return nil, err
		}
		key = append(key, transformed...)
	}
	switch {
	case len(key) == start && f.NullsLast:
		return append(key, nullLast), nil
	case len(key) == start:
		return append(key, nullFirst), nil
	case f.Descending:
		for i := start + 1; i < len(key); i++ {
			key[i] = ^key[i]
		}
	}
	return key, nil
}

// transformed returns the ascending key of a stored value, or nothing for null.
func (f *fieldKeyer) transformed(stored []byte) ([]byte, error) {
	const maxRecentBytes = 128
	seen := &f.recent[uint8(xxh3.Hash(stored))]
	if seen.key != nil && bytes.Equal(seen.value, stored) {
		return seen.key, nil
	}
	value, err := f.apply(f.leaf, stored)
	if err != nil || value == nil {
		return nil, err
	}
	if len(stored) > maxRecentBytes {
		return appendValue([]byte{notNull}, value)
	}
	seen.value = append(seen.value[:0], stored...)
	seen.key, err = appendValue(append(seen.key[:0], notNull), value)
	return seen.key, err
}

func (t Term) apply(leaf *column.Leaf, stored []byte) (schema.Value, error) {
	if t.Transform == nil {
		return leaf.Decode(stored), nil
	}
	value, err := t.Transform(leaf.Decode(stored))
	if err != nil {
		return nil, fmt.Errorf("transforming column %s: %w", leaf.Name(), err)
	}
	return value, nil
}
