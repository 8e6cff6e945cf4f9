package keyed

import (
	"context"
	"errors"
	"fmt"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
)

// Finder looks ascending keys up in one sorted run.
//
// It searches a file one key column at a time. The first column is sorted, and among
// the rows where it has the key's value so is the second, and so on. Every column
// therefore only moves forward, and passes over a row group or a page by its own bounds.
type Finder struct {
	run     []File
	prober  *rewrite.Prober
	columns []*keyColumn
	started bool // whether a key has been sought

	file     int
	min, max [][]byte // of that file; nil if unknown
	isOpen   bool
	position int64 // in it: all earlier rows are below the key

	// keys and rows are the current key and those that follow it in this call.
	keys *column.Batch
	rows []int
}

// NewFinder looks keys up in a sorted run: files in key order whose ranges do not overlap.
// key lays out the key's columns alone, in key order.
func NewFinder(w *rewrite.Workspace, run []File, key *column.Layout) *Finder {
	f := &Finder{run: run, prober: w.NewProber(key), file: -1}
	for i, leaf := range key.Leaves {
		c := &keyColumn{leaf: leaf, isFirst: i == 0, isLast: i == len(key.Leaves)-1}
		c.isWanted = func(page int) bool { return f.willRead(i, page) }
		f.columns = append(f.columns, c)
	}
	f.nextFile()
	return f
}

// Find looks for the given rows of keys, a batch in the key layout. The rows ascend, and their keys are
// distinct and ascend, also from call to call. It calls hit, in order, for each key that the run has and
// that File.Input.Deleted does not mask. file indexes the run; position is physical, from 0.
func (f *Finder) Find(ctx context.Context, keys *column.Batch, rows []int, hit func(row, file int, position int64)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	defer func() { f.keys, f.rows = nil, nil }()
	for f.keys, f.rows = keys, rows; len(f.rows) > 0; f.rows = f.rows[1:] {
		if err := f.setKey(f.rows[0]); err != nil {
			return err
		}
		found, err := f.findKey(ctx)
		if err != nil {
			return fmt.Errorf("looking keys up: %w", &rewrite.ReadError{Name: f.run[f.file].Input.Location, Err: err})
		}
		if found {
			hit(f.rows[0], f.file, f.position-1)
		}
	}
	return nil
}

// Close gives back the finder's memory.
func (f *Finder) Close() {
	f.prober.Close()
	f.file = len(f.run)
	for _, c := range f.columns {
		c.start(nil)
	}
}

func (f *Finder) setKey(row int) error {
	isNew := !f.started
	f.started = true
	for i, c := range f.columns {
		value := f.keys.Columns[i].Scalar(row)
		if isNew {
			c.hasLast = false // it belongs to the rows that matched the earlier columns before
		} else if order := compareValues(c.leaf, value, c.key.get()); order == 0 {
			continue
		} else if order < 0 {
			break
		}
		isNew = true
		c.key.set(value)
		c.equalTo = 0
	}
	if !isNew {
		return errors.New("the keys to look up repeat, or are out of order")
	}
	return nil
}

// findKey moves past the key's row, if there is one, and reports whether that is live.
func (f *Finder) findKey(ctx context.Context) (bool, error) {
	for ; f.file < len(f.run); f.nextFile() {
		if f.max != nil && f.compareKey(f.max) > 0 {
			continue
		}
		if !f.isOpen {
			if f.min != nil && f.compareKey(f.min) < 0 {
				return false, nil
			}
			if err := f.open(ctx); err != nil {
				return false, err
			}
		}
		rows := f.run[f.file].Input.Rows
		position, found, err := f.search(ctx, 0, f.position, rows)
		if err != nil {
			return false, err
		}
		if found {
			f.position = position + 1
			isDeleted, err := f.prober.IsDeleted(ctx, position)
			return !isDeleted, err
		}
		if f.position = position; position < rows {
			break
		}
	}
	return false, nil
}

func (f *Finder) nextFile() {
	f.file++
	f.isOpen, f.position = false, 0
	if f.file < len(f.run) {
		f.min, f.max = f.encode(f.run[f.file].Min), f.encode(f.run[f.file].Max)
	} else {
		f.Close()
	}
}

// encode gives a file's bound the form of the key's columns, or nil if they cannot hold it.
func (f *Finder) encode(key []schema.Value) [][]byte {
	if len(key) != len(f.columns) {
		return nil
	}
	encoded := make([][]byte, len(key))
	for i, value := range key {
		if value == nil {
			continue
		}
		var err error
		if encoded[i], err = f.columns[i].leaf.Encode(value); err != nil {
			return nil
		}
	}
	return encoded
}

func (f *Finder) compareKey(other [][]byte) int {
	for i, c := range f.columns {
		if order := compareValues(c.leaf, c.key.get(), other[i]); order != 0 {
			return order
		}
	}
	return 0
}

func (f *Finder) open(ctx context.Context) error {
	probes, err := f.prober.Open(ctx, f.run[f.file].Input)
	if err != nil {
		return err
	}
	for i, c := range f.columns {
		c.start(probes[i])
	}
	f.isOpen = true
	return nil
}

// search returns the first row in from..to that is not below the key, or to, and whether
// it has the key. In those rows the columns before the given one have the key's values.
func (f *Finder) search(ctx context.Context, index int, from, to int64) (row int64, found bool, err error) {
	c := f.columns[index]
	for from < to {
		first, end, err := c.equalRows(ctx, from, to)
		if err != nil || first == end || c.isLast {
			return first, first < end, err
		}
		if row, found, err = f.search(ctx, index+1, first, end); err != nil || row < end {
			return row, found, err
		}
		from = end
	}
	return to, false, nil
}
