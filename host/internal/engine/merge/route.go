package merge

import (
	"context"
	"maps"
	"slices"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
)

// Routing sends each row to the outputs of its partition.
type Routing struct {
	// Terms give a row's partition values.
	Terms []Term
	// Target is asked once an attempt for each partition that has rows. Its Tag
	// comes back in the partition's outputs.
	Target func(values []schema.Value) (rewrite.Target, error)
}

// write routes a source in the workspace's layout. Within a partition rows are in
// the given order, which may be empty.
func (r *Routing) write(ctx context.Context, w *rewrite.Workspace, source column.Source, order Order, sink *rewrite.Sink) error {
	layout := w.Layout()
	var byPartition Order
	for _, term := range r.Terms {
		byPartition.Fields = append(byPartition.Fields, SortField{Term: term})
	}
	keys, err := byPartition.bind(layout)
	if err != nil {
		return err
	}
	within, err := order.bind(layout)
	if err != nil {
		return err
	}
	seen := &partitionCounter{terms: r.Terms, layout: layout, keys: keys, partitions: map[string]*partition{}}
	sorted, _, err := sortBy(ctx, w, source, append(keyers{seen}, within...))
	if err != nil {
		return err
	}
	// Sorted rows come partition by partition, in the order of their keys.
	rows := newCutter(w, sorted, layout.Leaves)
	for _, key := range slices.Sorted(maps.Keys(seen.partitions)) {
		if err := r.writePartition(ctx, seen.partitions[key], rows, sink); err != nil {
			return err
		}
	}
	return rows.end(ctx)
}

func (r *Routing) writePartition(ctx context.Context, p *partition, rows *cutter, sink *rewrite.Sink) error {
	target, err := r.Target(p.values)
	if err != nil {
		return err
	}
	if err := sink.Start(target); err != nil {
		return err
	}
	sink.Expect(p.rows)
	for left := p.rows; left > 0; {
		ready, err := rows.ready(ctx)
		if err != nil {
			return err
		}
		batch, err := rows.take(int(min(int64(ready), left)))
		if err != nil {
			return err
		}
		if err := sink.Write(ctx, batch); err != nil {
			return err
		}
		left -= int64(batch.Rows)
	}
	return nil
}

type partition struct {
	values []schema.Value
	rows   int64
}

// partitionCounter makes the keys of rows' partitions, and counts each one's rows.
type partitionCounter struct {
	terms      []Term
	layout     *column.Layout
	keys       keyers
	partitions map[string]*partition
}

func (c *partitionCounter) appendKey(key []byte, batch *column.Batch, row int) ([]byte, error) {
	start := len(key)
	key, err := c.keys.appendKey(key, batch, row)
	if err != nil {
		return nil, err
	}
	p := c.partitions[string(key[start:])]
	if p == nil {
		p = &partition{values: make([]schema.Value, len(c.terms))}
		c.partitions[string(key[start:])] = p
		for i, term := range c.terms {
			leaf := c.layout.Scalar(term.ID)
			if source := batch.Columns[leaf.Index]; !source.IsNull(row) {
				if p.values[i], err = term.apply(leaf, source.Scalar(row)); err != nil {
					return nil, err
				}
			}
		}
	}
	p.rows++
	return key, nil
}
