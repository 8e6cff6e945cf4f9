package merge

import (
	"context"
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
)

const (
	maxBuckets = 128
	// A bucket's buffer may take twice this, as slices grow.
	minBucketBytes = 8 << 10
	minTableBytes  = 256 << 10
)

// matchKeys marks the rows that the delete files of one set of fields remove. If
// their keys do not fit in memory, both sides are split by hash into buckets on disk.
func matchKeys(ctx context.Context, w *rewrite.Workspace, d *EqualityDeletes, files []EqualityFile, inputs []rewrite.Input, dead *deadRows) error {
	reader, err := newKeyReader(w, d.Schema, files)
	if err != nil {
		return err
	}
	var total, seen, dataRows int64
	for _, file := range files {
		total += file.Input.Rows
	}
	for _, input := range inputs {
		dataRows += input.Rows
	}
	room := w.Room()
	release, err := reader.prepare(files, total, dataRows, room)
	defer release()
	if err != nil {
		return err
	}
	m := &matcher{dead: dead, table: newKeyTable(w, max(room*5/8, minTableBytes))}
	defer m.table.release()
	var keys *buckets
	err = reader.deletes(ctx, files)(func(r record) error {
		if keys == nil {
			seen++
			if fits, err := m.table.add(r); fits || err != nil {
				return err
			}
			wanted := total/seen*5/4 + 2
			keys = newBuckets(w, int(max(min(wanted, room/8/minBucketBytes, maxBuckets), 2)), room/8)
			if err := m.table.each(keys.add); err != nil {
				return err
			}
			m.table.clear()
		}
		return keys.add(r)
	})
	rows := reader.rows(ctx, inputs, d.Data)
	if err != nil {
		return err
	}
	if keys == nil {
		return rows(m.probe)
	}
	return m.matchBuckets(ctx, keys, rows)
}

type matcher struct {
	table *keyTable
	dead  *deadRows
}

func (m *matcher) probe(row record) error {
	if lowest, highest, ok := m.table.find(row.key); ok && highest > row.sequence {
		return m.dead.add(row.row, max(lowest, row.sequence+1))
	}
	return nil
}

func (m *matcher) matchBuckets(ctx context.Context, keys *buckets, source records) error {
	if err := keys.finish(); err != nil {
		return err
	}
	rows := newBuckets(keys.w, len(keys.spills), keys.bufferBytes*int64(len(keys.spills)))
	if err := source(rows.add); err != nil {
		return err
	}
	if err := rows.finish(); err != nil {
		return err
	}
	for i := range keys.spills {
		if err := m.matchInTurns(keys.read(ctx, i), rows.read(ctx, i)); err != nil {
			return err
		}
		keys.spills[i].Close()
		rows.spills[i].Close()
	}
	return nil
}

// matchInTurns goes over the rows once for each table-full of keys.
func (m *matcher) matchInTurns(keys, rows records) error {
	turn := func() error {
		defer m.table.clear()
		return rows(m.probe)
	}
	err := keys(func(key record) error {
		if fits, err := m.table.add(key); fits || err != nil {
			return err
		}
		if err := turn(); err != nil {
			return err
		}
		_, err := m.table.add(key) // an empty table takes any key
		return err
	})
	if err != nil {
		return err
	}
	return turn()
}

// buckets spreads records over spills by the hash of their keys.
type buckets struct {
	w           *rewrite.Workspace
	spills      []*rewrite.Spill
	buffers     []*column.Batch
	bufferBytes int64
	held        *rewrite.MemoryCharge
}

func newBuckets(w *rewrite.Workspace, n int, memory int64) *buckets {
	b := &buckets{w: w, bufferBytes: min(max(memory/int64(n), minBucketBytes), w.BatchBytes()*7/8), held: w.Hold()}
	leaves := []*column.Leaf{keyLeaf, numberLeaf, numberLeaf}
	for range n {
		b.spills, b.buffers = append(b.spills, w.NewSpill(leaves)), append(b.buffers, column.NewBatch(leaves))
	}
	return b
}

func (b *buckets) add(r record) error {
	const seed = 1 // not the table's, whose slots a bucket's keys must spread over
	i := int(xxh3.HashSeed(r.key, seed) % uint64(len(b.spills)))
	buffer := b.buffers[i]
	var number [8]byte
	buffer.Rows++
	buffer.Columns[0].AppendScalar(r.key)
	buffer.Columns[1].AppendScalar(binary.LittleEndian.AppendUint64(number[:0], uint64(r.sequence)))
	buffer.Columns[2].AppendScalar(binary.LittleEndian.AppendUint64(number[:0], uint64(r.row)))
	if int64(buffer.Columns[0].Bytes()+16*buffer.Rows) < b.bufferBytes {
		return nil
	}
	return b.flush(i)
}

func (b *buckets) flush(i int) error {
	buffer := b.buffers[i]
	if err := b.spills[i].Write(buffer); err != nil {
		return err
	}
	buffer.Reset()
	if buffer.Footprint() > 2*b.bufferBytes { // a huge key must not stay in every buffer
		b.buffers[i] = column.NewBatch([]*column.Leaf{keyLeaf, numberLeaf, numberLeaf})
	}
	return b.held.Raise(2 * b.bufferBytes * int64(len(b.buffers)))
}

func (b *buckets) finish() error {
	for i := range b.buffers {
		if err := b.flush(i); err != nil {
			return err
		}
	}
	b.buffers = nil
	b.held.Release()
	return nil
}

func (b *buckets) read(ctx context.Context, i int) records {
	return func(use func(record) error) error {
		return column.Each(ctx, b.spills[i].Read(), func(batch *column.Batch) error {
			c := batch.Columns
			for row := range batch.Rows {
				if err := use(record{c[0].Value(row), column.Int(c[1].Value(row)), column.Int(c[2].Value(row))}); err != nil {
					return err
				}
			}
			return nil
		})
	}
}
