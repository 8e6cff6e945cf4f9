package table

import (
	"context"
	"time"
)

// OverlapRepairer is a Scan of a format that has equality deletes, as Iceberg does.
//
// An overlap is another engine's rewrite of data files that ran while maintd turned equality deletes
// into position deletes. That engine does not notice, and commits files that have the deleted rows again.
type OverlapRepairer interface {
	// RivalRewrite returns the newest snapshot since the given time in which another engine
	// rewrote data files beside upserts, or nil. It may have expired. It reads nothing.
	RivalRewrite(since time.Time) *Snapshot
	// WithEqualityDeletes returns those of the files to which any apply.
	WithEqualityDeletes(files []*File) map[*File]bool
	// Overlap describes what awaits a repair on the branch's head, or is empty. It reads nothing
	// unless another engine has rewritten data files after maintd dropped equality deletes.
	Overlap(ctx context.Context) (string, error)
	// RepairOverlap commits the dropped equality deletes again. It returns nil if another process came first.
	RepairOverlap(ctx context.Context, origin Origin) (*Repair, error)
}

// Repair is a snapshot that brought equality deletes back.
type Repair struct {
	SnapshotID  int64 `json:"snapshot_id"`
	DeleteFiles int   `json:"delete_files"`
	// Warnings say what was repaired, and what could not be.
	Warnings []string `json:"warnings"`
}
