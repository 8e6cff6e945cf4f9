package merge

import (
	"context"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
)

// EqualityDeletes removes the rows that have the key of a delete that applies to
// their file. Null equals null and NaN equals NaN.
type EqualityDeletes struct {
	// Schema has every equality field in its latest type, even if it was dropped since.
	Schema schema.Schema
	Files  []EqualityFile
	// Data has an entry for each input.
	Data []Reach
	// FirstMatches is set by Apply. It has, for each input, a Sequence below which no delete has matched.
	FirstMatches []int64
}

// EqualityFile is a Parquet file of keys.
type EqualityFile struct {
	Input rewrite.Input
	// Fields are the ids of the key's fields, in any order: primitive columns, or
	// fields of structs.
	Fields []int
	Reach  Reach
}

// Reach says what applies to what. A delete file applies to the data files that
// have a lower Sequence and, unless its Scope is empty, the same Scope.
type Reach struct {
	Sequence int64
	Scope    string // any text that tells partitions apart
}

func (r Reach) appliesTo(data Reach) bool {
	return r.Sequence > data.Sequence && (r.Scope == "" || r.Scope == data.Scope)
}

func (d *EqualityDeletes) memory() (bytes int64) {
	const keyBytes = 64
	for _, file := range d.Files {
		bytes += keyBytes*file.Input.Rows + min(file.Input.Size, 4*keyBytes*file.Input.Rows)
	}
	return bytes
}

// Apply returns the inputs with the deleted rows added to their Deleted. It reads
// the keys of the delete files, and then those of the inputs where statistics and bloom
// filters leave room for a match. It keeps only positions.
func (d *EqualityDeletes) Apply(ctx context.Context, w *rewrite.Workspace, inputs []rewrite.Input) ([]rewrite.Input, error) {
	if len(d.Data) != len(inputs) {
		return nil, fmt.Errorf("equality deletes were given the reach of %d data files, and there are %d", len(d.Data), len(inputs))
	}
	dead := newDeadRows(w, len(inputs))
	defer dead.held.Release()
	for _, files := range d.byFields() {
		if err := matchKeys(ctx, w, d, files, inputs, dead); err != nil {
			return nil, fmt.Errorf("applying equality deletes: %w", err)
		}
	}
	if err := dead.flush(); err != nil {
		return nil, err
	}
	dead.held.Release()
	d.FirstMatches, inputs = dead.firsts, slices.Clone(inputs)
	for i, positions := range dead.bitmaps {
		if positions != nil {
			positions.RunOptimize()
			positions = positions.Clone() // which has no spare room
			dead.bitmaps[i] = nil
			if err := w.Charge(int64(positions.GetSizeInBytes())); err != nil {
				return nil, err
			}
			inputs[i].Deleted = united(inputs[i].Deleted, positions)
		}
	}
	return inputs, nil
}

// byFields groups the files that apply to some input by the fields of their key.
func (d *EqualityDeletes) byFields() [][]EqualityFile {
	oldest := map[string]int64{}
	for _, data := range d.Data {
		for _, scope := range []string{"", data.Scope} {
			if sequence, ok := oldest[scope]; !ok || data.Sequence < sequence {
				oldest[scope] = data.Sequence
			}
		}
	}
	var groups [][]EqualityFile
	for _, file := range d.Files {
		if sequence, ok := oldest[file.Reach.Scope]; !ok || file.Reach.Sequence <= sequence {
			continue
		}
		file.Fields = slices.Compact(slices.Sorted(slices.Values(file.Fields)))
		at := slices.IndexFunc(groups, func(group []EqualityFile) bool { return slices.Equal(group[0].Fields, file.Fields) })
		if at < 0 {
			at, groups = len(groups), append(groups, nil)
		}
		groups[at] = append(groups[at], file)
	}
	return groups
}

func united(load rewrite.Positions, more *roaring64.Bitmap) rewrite.Positions {
	return func(ctx context.Context, w *rewrite.Workspace) (*roaring64.Bitmap, error) {
		if load == nil {
			return more, nil
		}
		positions, err := load(ctx, w)
		if err != nil || positions == nil {
			return more, err
		}
		return roaring64.Or(more, positions), nil
	}
}
