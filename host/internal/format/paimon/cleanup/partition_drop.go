package cleanup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/paimon/commit"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/table"
)

func (e *partitionExpiry) Drop(ctx context.Context, batch []*table.ExpiredPartition, origin table.Origin) (table.DroppedPartitions, error) {
	var done table.DroppedPartitions
	for len(batch) > 0 {
		drop := &partitionDrop{plan: e, partitions: batch, rows: map[string]bool{}}
		for _, partition := range batch {
			drop.rows[e.planned[partition].row] = true
		}
		id, err := commit.Run(ctx, e.branch, drop, origin)
		if err == nil {
			done.SnapshotID, done.Dropped = id, batch
			e.dropped = append(e.dropped, batch...)
			break
		}
		if !errors.Is(err, errPartitionChanged) || fault.ClassOf(err) == fault.Unknown {
			return done, err
		}
		done.Changed = append(done.Changed, drop.changed...)
		batch = slices.DeleteFunc(slices.Clone(batch), func(p *table.ExpiredPartition) bool { return slices.Contains(drop.changed, p) })
	}
	return done, nil
}

var errPartitionChanged = errors.New("another commit has changed a partition that was to be dropped")

// partitionDrop is the change that deletes every file of some partitions.
type partitionDrop struct {
	plan       *partitionExpiry
	partitions []*table.ExpiredPartition
	rows       map[string]bool
	// changed is set along with errPartitionChanged.
	changed []*table.ExpiredPartition
	// proposed is set once a snapshot has been built, which may have landed.
	proposed bool
}

func (d *partitionDrop) Kind() string { return meta.KindOverwrite }

// Check wants each partition to have exactly the files that the plan saw.
func (d *partitionDrop) Check(ctx context.Context, base *commit.Base) error {
	planned := d.plan.schema
	if !reflect.DeepEqual(base.Schema.PartitionKeys, planned.PartitionKeys) ||
		!maps.Equal(partitionOptions(base.Schema), partitionOptions(planned)) {
		return fault.Conflictf("the table's partitioning or its partition options changed while partitions were being expired; run the job again")
	}
	contents, err := d.plan.totals.count(ctx, d.plan.branch, base.Manifests)
	if err != nil {
		return err
	}
	d.changed = nil
	allGone := true
	for _, partition := range d.partitions {
		then := d.plan.planned[partition]
		if contents[then.row].digest != then.content.digest {
			d.changed = append(d.changed, partition)
		}
		allGone = allGone && contents[then.row].files == 0
	}
	switch {
	case allGone && d.proposed:
		return commit.ErrAlreadyApplied
	case len(d.changed) > 0:
		return errPartitionChanged
	}
	return nil
}

func partitionOptions(s *tableschema.Schema) tableschema.Options {
	return s.Options.Only(func(key string) bool {
		return strings.HasPrefix(key, "partition.") || key == "metastore.partitioned-table"
	})
}

// Entries repeats each live file's own record as a DELETE.
func (d *partitionDrop) Entries(ctx context.Context, base *commit.Base, emit func(*manifest.Entry) error) error {
	sources := d.plan.totals.touching(base.Manifests, d.rows)
	isDropped := func(entry *manifest.Entry) bool { return d.rows[string(entry.Partition)] }
	// A first pass holds a few bytes for each file, where whole records would take kilobytes.
	balance := map[manifest.Identity]int{}
	err := meta.EachSelected(ctx, d.plan.branch.ReadEntries, sources, isDropped, func(entry *manifest.Entry) error {
		if entry.Kind == manifest.Add {
			balance[entry.Identity()]++
		} else {
			balance[entry.Identity()]--
		}
		return nil
	})
	if err != nil {
		return err
	}
	emitDelete := base.Deleter(emit)
	return meta.EachSelected(ctx, d.plan.branch.ReadEntries, sources, isDropped, func(entry *manifest.Entry) error {
		identity := entry.Identity()
		if times := balance[identity]; times < 0 || times > 1 {
			return fmt.Errorf("the table is damaged: its manifests add %s %d times more than they delete it; run `maintd check`", entry.File.Name, times)
		} else if times == 0 || entry.Kind != manifest.Add {
			return nil
		}
		delete(balance, identity)
		return emitDelete(entry)
	})
}

// Amend takes the partitions' index files out too. It starts from each attempt's own
// base, since deleting rows can change the index manifest alone.
func (d *partitionDrop) Amend(ctx context.Context, base *commit.Base, files *commit.MetadataFiles, next *meta.Snapshot) error {
	d.proposed = true
	if next.IndexManifest == "" {
		return nil
	}
	var indexes []manifest.IndexEntry
	err := files.Table.ReadManifestFile(ctx, next.IndexManifest, func(data []byte) (err error) {
		indexes, err = manifest.ReadIndexToRewrite(data)
		return err
	})
	if err != nil {
		return err
	}
	before := len(indexes)
	indexes = slices.DeleteFunc(indexes, func(index manifest.IndexEntry) bool { return d.rows[string(index.Partition)] })
	if len(indexes) < before {
		next.IndexManifest, err = (&commit.IndexEdit{Base: base, Files: files, Entries: indexes}).Finish(ctx)
	}
	return err
}
