package table

import "context"

// ManifestCompactor merges a table's manifests. That changes no
// file's entry, so it works on tables whose data cannot be compacted.
type ManifestCompactor interface {
	// CompactManifests commits at most one snapshot, and none when run again on
	// an unchanged table. Unless it fails with fault.Unknown, a failure leaves
	// nothing behind.
	CompactManifests(ctx context.Context, options ManifestOptions) (ManifestResult, error)
}

// ManifestOptions steer a manifest compaction.
type ManifestOptions struct {
	Branch string // empty for main
	// SeedTotals commits even if nothing needs merging, when that makes a Paimon
	// table's unknown totals known. A Java writer's next commit drops them again.
	SeedTotals bool
	// Memory bounds the bytes of manifests and entries that are held for sorting
	// or for a second reading.
	Memory int64
	// DryRun writes and commits nothing. The result is that of a real run, but is
	// not Committed, and has Written Unknown if any manifest would be written.
	DryRun bool
	Origin Origin
}

// ManifestResult is what a manifest compaction did.
type ManifestResult struct {
	Committed              bool
	SnapshotID             int64
	Removed, Written, Kept int
	// SeededTotals says that the snapshot has totals which its parent lacked.
	SeededTotals bool
}
