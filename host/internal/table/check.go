package table

import (
	"context"
	"errors"
)

// Damage is one thing that is wrong with a table.
type Damage struct {
	// Code is stable: missing_file, wrong_size, wrong_row_count, unreadable_file,
	// incomplete_file, duplicate_entry, wrong_totals, bypassed_catalog, lost_deletes.
	Code     string
	Location string
	Detail   string
}

// Checkable checks a table's metadata against itself.
type Checkable interface {
	// Audit visits what Reach visits of files that must exist. Where metadata is
	// missing, undecodable or inconsistent, it reports that and goes on. Storage that
	// fails is an error and no damage, and a file that expired meanwhile is neither.
	Audit(ctx context.Context, visit func(Audited) error, report func(Damage)) error
	// DropMissing commits a snapshot on a branch's head without the files and manifests
	// that are not found, with totals recomputed. It commits nothing if none is missing,
	// and refuses a loss that would bring deleted rows back. It also drops statistics
	// files that are missing or damaged, for which a format may need no snapshot.
	DropMissing(ctx context.Context, options DropOptions) (Dropped, error)
}

// Audited is a file that a check looks for.
type Audited struct {
	Reference
	// Parquet is set if its pages can be read, and Rows is then its row count or Unknown.
	Parquet bool
	Rows    int64
	// Part is set if all this is about only some bytes of the file, which is then visited for each part.
	Part *ByteRange
}

// ByteRange is a part of a file.
type ByteRange struct{ Offset, Length int64 }

// DropOptions steer DropMissing.
type DropOptions struct {
	Branch string // empty for main
	DryRun bool
	// AcceptLoss takes a head that Cleanable.Verify finds incomplete as it reads now.
	AcceptLoss bool
	Origin     Origin
	// Approve, if set, is shown the files before each attempt to commit, and in a dry run.
	// Its error ends the job.
	Approve func(context.Context, []Reference) error
}

// Accepted returns the file of an *Incomplete that the options accept. Any other error stays one.
func (o DropOptions) Accepted(err error, kind FileKind) ([]Reference, error) {
	if incomplete, ok := errors.AsType[*Incomplete](err); ok && o.AcceptLoss {
		return []Reference{{Location: incomplete.Location, Kind: kind, Size: Unknown}}, nil
	}
	return nil, err
}

// Dropped is what a table lost.
type Dropped struct {
	Committed  bool
	SnapshotID int64
	Files      []Reference
	// Damaged are statistics files that are there, but of no use.
	Damaged []Reference
	// Incomplete are the files whose loss of entries was accepted.
	Incomplete []Reference
	Rows       int64 // or Unknown
}

// IsEmpty reports that there is nothing to commit.
func (d Dropped) IsEmpty() bool { return len(d.Files)+len(d.Damaged)+len(d.Incomplete) == 0 }
