package table

import (
	"context"
	"errors"
)

// DeleteCompactor is a Compaction that can compact deletes and leave the data alone, as Iceberg's can.
//
// A delete file is shared if it can apply to several data files, as an equality delete does. It
// goes only when each of them is rewritten, or has the deleted positions in a delete file of its own.
type DeleteCompactor interface {
	// HasSurplusDeletes reports whether some data files have at least so many delete files, apart from one of its own for each.
	HasSurplusDeletes(files []*File, least int) bool
	// UnderGlobalDeletes takes the partitions that list deletes which apply to all partitions. For each, it
	// returns those of the files that such deletes apply to, and those that the partition has itself.
	UnderGlobalDeletes(files []*File) map[*Partition][]*File
	// SelectForDeletes returns the files whose deletes must be compacted, so that the chosen ones are rid of theirs.
	SelectForDeletes(ctx context.Context, choice DeleteChoice) (DeleteSelection, error)
	// DanglingDeletes counts the scanned delete files that apply to nothing.
	DanglingDeletes(ctx context.Context) (int, error)
	// RemoveDanglingDeletes commits their removal from the branch's head, and
	// returns how many there were. If none, it commits nothing.
	RemoveDanglingDeletes(ctx context.Context, origin Origin) (snapshotID int64, removed int, err error)
	// DeleteChanges counts what Commit has done so far.
	DeleteChanges() DeleteChanges
}

// DeleteChoice divides the files that a job does not rewrite.
type DeleteChoice struct {
	// Available may have their deletes compacted, and Chosen are those of them that should.
	Available, Chosen []*File
	// Withheld must not be read.
	Withheld []*File
}

// DeleteSelection answers a DeleteChoice.
type DeleteSelection struct {
	// Taken has the chosen files that gain something, and the others that share deletes with them.
	Taken map[*File]bool
	// Stuck has the chosen files that gain nothing, because withheld files need their deletes.
	Stuck map[*File]bool
	// IsGlobal says that some of their deletes can apply to every partition.
	IsGlobal bool
}

// DeleteChanges counts delete files and deletion vectors.
type DeleteChanges struct{ Added, Removed int }

// ErrNoChange is how Commit says that its groups would leave the table as it is. Nothing was committed.
var ErrNoChange = errors.New("there is nothing to commit")
