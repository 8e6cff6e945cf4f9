package keyed

import (
	"context"
	"time"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
)

// Expiry drops the records whose time lies before a cutoff. A null time never does.
type Expiry struct {
	// Column is a timestamp, or an integer that counts from 1970.
	Column int
	// Cutoff is in seconds from 1970.
	Cutoff int64
}

// firstMillisecond is the least number that Paimon takes for milliseconds, and not for seconds.
const firstMillisecond = 1_000_000_000_000

func secondsOf(number int64) int64 {
	if number >= firstMillisecond {
		return number / 1000
	}
	return number
}

// RecordSeconds returns the time that a value of the column stands for, unless it is null.
func RecordSeconds(value schema.Value) (seconds int64, isTime bool) {
	switch value := value.(type) {
	case int64:
		return secondsOf(value), true
	case time.Time:
		return value.Unix(), true
	default:
		return 0, false
	}
}

// Covers reports whether a value of the column has expired.
func (e *Expiry) Covers(value schema.Value) bool {
	seconds, isTime := RecordSeconds(value)
	return isTime && seconds < e.Cutoff
}

func (e *Expiry) covers(leaf *column.Leaf, stored []byte) bool {
	switch {
	case stored == nil:
		return false
	case leaf.Type.Kind.IsInteger():
		return secondsOf(column.Int(stored)) < e.Cutoff
	default:
		seconds, _ := leaf.Instant(stored)
		return seconds < e.Cutoff
	}
}

// unexpired is a source without its expired records.
type unexpired struct {
	source column.Source
	expiry *Expiry
	time   *column.Leaf
	kept   []column.Range
	batch  *column.Batch
	held   *rewrite.MemoryCharge
}

func (e *Expiry) filter(source column.Source, layout *column.Layout, held *rewrite.MemoryCharge) column.Source {
	return &unexpired{source: source, expiry: e, time: layout.Scalar(e.Column), batch: column.NewBatch(layout.Leaves), held: held}
}

// Next implements column.Source.
func (u *unexpired) Next(ctx context.Context) (*column.Batch, error) {
	for {
		batch, err := u.source.Next(ctx)
		if batch == nil {
			u.batch = nil
			u.held.Release()
			return nil, err
		}
		from, times := 0, batch.Columns[u.time.Index]
		u.kept = u.kept[:0]
		for row := range batch.Rows {
			if !u.expiry.covers(u.time, times.Scalar(row)) {
				continue
			}
			if row > from {
				u.kept = append(u.kept, column.Range{From: from, To: row})
			}
			from = row + 1
		}
		if from == 0 {
			return batch, nil
		}
		u.batch.Reset()
		u.batch.AppendRanges(batch, append(u.kept, column.Range{From: from, To: batch.Rows}))
		if u.batch.Rows > 0 {
			return u.batch, u.held.Raise(u.batch.Footprint())
		}
	}
}
