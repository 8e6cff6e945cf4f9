package rewrite

import (
	"context"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/project"
)

// Input is one data file. The task fails if the file does not have the
// size and the row count that the table records, within its Leeway.
type Input struct {
	Location string
	Size     int64
	Rows     int64
	Leeway   Leeway
	// Names gives field ids to the file's columns. It is used for a file that
	// carries no ids, or always if IgnoreFileIDs is set. Several fields may
	// give the same name, and are all read from that column.
	Names         []Name
	IgnoreFileIDs bool
	// TableIDs, if set, makes a file whose ids are partial or foreign an AmbiguousError.
	TableIDs *TableIDs
	// Rules say what the format's readers show if the file stores a column in an unusual way.
	Rules Rules
	// Constants holds, by field id, values that every row has whatever the
	// file stores: identity partition values. A nil value is null.
	Constants map[int]schema.Value
	// Deleted, if set, loads the rows to drop each time that the file is opened.
	Deleted Positions
	// Only, if set, loads the rows to give, less Deleted, each time that the file is opened.
	// Just the row groups and pages that have them are read.
	Only Positions
	// Fill says, by field id, what top-level int64 columns hold wherever the file
	// stores null or lacks them. Fields that are not being read are ignored.
	Fill map[int]Fill
	// Casts has, by field id, the fields whose type has changed since the file was written.
	Casts map[int]Cast
	// Deferral, if set, marks the rows that do not fit the task's columns, and does not fail on them.
	Deferral *Deferral

	content []byte // the whole file, after Workspace.Preload
	pruner  Pruner // under Workspace.ScanPruned
}

// Positions loads positions of rows, counted from 0 at the start of a file; nil
// is none. It may read Parquet files with w.Scan. The bitmap is charged to the
// budget while the file is open, and is never changed.
type Positions func(ctx context.Context, w *Workspace) (*roaring64.Bitmap, error)

// Rules say how to read a file that was imported, or written by an old version.
type Rules = project.Rules

// The formats that Rules know.
const (
	Iceberg = project.Iceberg
	Paimon  = project.Paimon
)

// Fill is a constant, or a base to which a row's position before deletes is added.
type Fill = project.Fill

// Cast makes a field's values from those of its old type.
type Cast = project.Cast

// Deferral says where rows that do not fit are marked.
type Deferral = project.Deferral

// Name ties a field id to the names that a file may store the field under. The
// child of a list is called "element", those of a map "key" and "value".
type Name = project.Name

// AmbiguousError is the cause when readers disagree about what an input holds.
type AmbiguousError = project.AmbiguousError

// TableIDs tells the field ids of a table from those that a file's writer made up.
type TableIDs = project.TableIDs

// NewTableIDs takes a table's columns, the highest id that one of its fields has had, and
// the lowest that its format reserves.
func NewTableIDs(columns schema.Schema, lastAssigned, firstReserved int) *TableIDs {
	return project.NewTableIDs(columns, lastAssigned, firstReserved)
}

func (i Input) joinsLeaves() bool { return project.JoinsLeaves(i.Casts) }

// pads reports whether a cast can make values any number of times larger. Only batches are sized
// and charged for that.
func (i Input) pads() bool {
	for _, cast := range i.Casts {
		if cast.Padding() > 0 {
			return true
		}
	}
	return false
}

func (i Input) isPartial() bool { return i.Only != nil }

// load never returns a nil bitmap without an error. A nil loader gives no positions.
func (p Positions) load(ctx context.Context, w *Workspace) (*roaring64.Bitmap, error) {
	if p == nil {
		return roaring64.New(), nil
	}
	positions, err := p(ctx, w)
	if err != nil {
		return nil, blamelessError{err} // unless it names a file of its own
	}
	if positions == nil {
		positions = roaring64.New()
	}
	return positions, nil
}

// chosenRows returns the positions of Only, less those of Deleted.
func (i Input) chosenRows(ctx context.Context, w *Workspace) (*roaring64.Bitmap, error) {
	only, err := i.Only.load(ctx, w)
	if err != nil {
		return nil, fmt.Errorf("loading the rows to read: %w", err)
	}
	if only.IsEmpty() {
		return only, nil
	}
	if last := only.Maximum(); last >= uint64(i.Rows) {
		return nil, fmt.Errorf("the row at position %d is wanted, and it has %d rows", last, i.Rows)
	}
	deleted, err := i.Deleted.load(ctx, w)
	if err != nil {
		return nil, fmt.Errorf("loading its deleted rows: %w", err)
	}
	if deleted.IsEmpty() {
		return only, nil
	}
	return roaring64.AndNot(only, deleted), nil
}
