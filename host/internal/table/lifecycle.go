package table

import (
	"context"
	"time"
)

// PartitionExpirer is a Paimon table whose options can give its partitions a time to live.
type PartitionExpirer interface {
	// PlanPartitionExpiry only reads.
	PlanPartitionExpiry(ctx context.Context, options PartitionExpiryOptions) (PartitionExpiry, error)
}

// PartitionExpiryOptions say where and when to look.
type PartitionExpiryOptions struct {
	Branch string
	Now    time.Time
	// Zone is the writers' time zone. If it is nil, a partition expires only once it
	// has done so in every zone.
	Zone *time.Location
}

// PartitionExpiry is a plan to drop partitions.
type PartitionExpiry interface {
	// Batches has the partitions of each commit, in order.
	Batches() [][]*ExpiredPartition
	Spared() []SparedPartition
	// Drop commits a snapshot without one batch, and deletes no file. It leaves out
	// the partitions that another commit has changed since the plan.
	Drop(ctx context.Context, batch []*ExpiredPartition, origin Origin) (DroppedPartitions, error)
	// SyncMetastore comes after the drops, and is due even without any. It takes the expired partitions
	// out of the metastore that lists them, if there is one, and finishes what an earlier run left undone.
	// A dry run changes nothing, and takes every batch for dropped. Changes can come with an error.
	SyncMetastore(ctx context.Context, dryRun bool) (MetastoreChanges, error)
}

// MetastoreChanges name the partitions that a metastore has lost and gained.
type MetastoreChanges struct{ Removed, Added []string }

// ExpiredPartition is a partition past its time to live.
type ExpiredPartition struct {
	Partition          *Partition
	Files, Rows, Bytes int64
	Reason             string
}

// SparedPartition is a partition that stays for another reason than its age.
type SparedPartition struct {
	Skip
	Partition *Partition // nil if the reason is the whole table's
}

// DroppedPartitions is what became of a batch.
type DroppedPartitions struct {
	SnapshotID       int64 // if any were dropped
	Dropped, Changed []*ExpiredPartition
}

// Mirrored is a Paimon table, whose snapshots can be published to Iceberg readers too.
type Mirrored interface {
	// SyncMirror publishes what those readers lack, as after a job that was killed. It only logs a failure.
	// It makes no request unless an earlier call has read the options that turn the mirror on.
	SyncMirror(ctx context.Context)
}

// Tagger is a Paimon table whose options can create and expire tags.
type Tagger interface {
	// PlanTags only reads.
	PlanTags(ctx context.Context, branch string, now time.Time) (TagPlan, error)
}

// TagPlan is the tags that are due, and those that are past their retention.
type TagPlan interface {
	// Due are the tags to create, oldest first.
	Due() []TagChange
	// Create returns the tags that it created, after an error too. They differ from
	// Due if a snapshot expires meanwhile. The other methods then tell what is left.
	Create(ctx context.Context) ([]TagChange, error)
	// Expired are the tags to delete once those that are due exist.
	Expired() []TagChange
	// Removal deletes the Expired tags, as an expiry of no snapshots.
	Removal() Expiry
	// Deleted are the tags that a Removal's Commit has deleted.
	Deleted() []TagChange
	Spared() []Skip
}

// TagChange is a tag to create or to delete.
type TagChange struct {
	Name       string
	SnapshotID int64
	Reason     string
}
