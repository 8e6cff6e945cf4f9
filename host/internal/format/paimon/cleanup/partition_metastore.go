package cleanup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/paimon/binaryrow"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/table"
)

// The table and its metastore cannot change in one step. So the commit comes first, and every run
// then compares the two. It needs no record of what an earlier run had left to do.

// doneSuffix on its last value makes a partition the mark that another one is complete.
const doneSuffix = ".done"

// checkMetastore sets inMetastore, or refuses a table whose metastore would fall behind.
func (e *partitionExpiry) checkMetastore(ctx context.Context) error {
	b, options := e.branch, e.schema.Options
	// Each commit tells a REST catalog what the partitions have lost.
	if b.CatalogKeepsHead() || !options.Bool("metastore.partitioned-table", false) {
		return nil
	}
	if b.Metastore == nil {
		return fault.Unsupportedf("the table option metastore.partitioned-table says that a Hive Metastore lists the partitions, " +
			`and it would go on listing the expired ones; configure the writers' catalog with type = "hive" and name the table ` +
			"through it, or set the option to false if no metastore has the table")
	}
	if err := refuseUnknownNames(e.schema); err != nil {
		return err
	}
	keys, err := b.Metastore.PartitionKeys(ctx)
	if err != nil || len(keys) == 0 { // The option was set after the table was created.
		return err
	}
	if !slices.EqualFunc(keys, e.schema.PartitionKeys, func(key string, f schema.Field) bool { return strings.EqualFold(key, f.Name) }) {
		return fault.Unsupportedf("the metastore partitions the table by %q, which are not its partition keys; "+
			"register the table again with Paimon's repair procedure", keys)
	}
	e.inMetastore = true
	return nil
}

// refuseUnknownNames refuses a table if we cannot tell which listed partition is which of its own.
func refuseUnknownNames(s *tableschema.Schema) error {
	var reasons table.Reasons
	tags := meta.Feature{Name: "tags that a metastore lists as partitions", Option: "metastore.tag-to-partition"}
	reasons.Note(meta.RefuseFeatures(s.Options, []meta.Feature{tags}, "expire-partitions"))
	for _, key := range s.PartitionKeys {
		if kind := key.Type.Kind; kind == schema.Binary || kind == schema.TimestampTZ && !hasLegacyNames(s) {
			reasons.Notef("expire-partitions does not support metastore.partitioned-table with the key %q of type %s, "+
				"since its text in the metastore depends on the writer", key.Name, key.Type)
		}
	}
	return reasons.Err()
}

func hasLegacyNames(s *tableschema.Schema) bool { return s.Options.Bool("partition.legacy-name", true) }

func (e *partitionExpiry) SyncMetastore(ctx context.Context, dryRun bool) (table.MetastoreChanges, error) {
	var changes table.MetastoreChanges
	if !e.inMetastore {
		return changes, nil
	}
	dropped, pretended := e.dropped, map[string]bool{}
	if dryRun {
		dropped = slices.Concat(e.batches...)
		for _, partition := range dropped {
			pretended[e.planned[partition].row] = true
		}
	}
	found, err := e.compare(ctx, pretended)
	if err != nil {
		return changes, err
	}
	stale, err := e.staleAmong(ctx, found.empty, dropped)
	if err != nil || len(stale)+len(found.unlisted) == 0 {
		return changes, err
	}
	if dryRun {
		return table.MetastoreChanges{Removed: namesOf(stale), Added: namesOf(found.unlisted)}, nil
	}
	if err := e.branch.Authorize(ctx); err != nil {
		return changes, err
	}
	var removeErr error
	for _, partition := range stale {
		if err := e.branch.Metastore.Remove(ctx, partition); err != nil {
			removeErr = fmt.Errorf("removing %s: %w", partition.Name, err)
			break
		}
		changes.Removed = append(changes.Removed, partition.Name)
	}
	changes.Added, err = e.addUnlisted(ctx)
	return changes, errors.Join(removeErr, err)
}

// addUnlisted looks at the table again. A writer may have filled a partition just before it was
// removed, and found it still listed. One that commits after this look adds the partition itself.
func (e *partitionExpiry) addUnlisted(ctx context.Context) ([]string, error) {
	found, err := e.compare(ctx, nil)
	if err != nil || len(found.unlisted) == 0 {
		return nil, err
	}
	if err := e.branch.Metastore.Add(ctx, found.unlisted); err != nil {
		return nil, fmt.Errorf("adding the partitions that have files: %w", err)
	}
	return namesOf(found.unlisted), nil
}

// difference is where a metastore and its table disagree.
type difference struct {
	// empty are listed, and have files in no branch. A mark counts as empty if its partition is.
	empty []meta.ListedPartition
	// unlisted have files in some branch.
	unlisted []meta.ListedPartition
}

// compare takes the partitions with the given binary rows for dropped from the plan's branch.
func (e *partitionExpiry) compare(ctx context.Context, pretended map[string]bool) (found difference, _ error) {
	// Writers list a partition after their commit. So in this order, a new one never looks empty.
	listed, err := e.branch.Metastore.Partitions(ctx)
	if err != nil {
		return found, err
	}
	filled, err := meta.RetryIfExpired(ctx, func() (map[string]meta.ListedPartition, error) { return e.filledPartitions(ctx, pretended) })
	if err != nil {
		return found, err
	}
	unlisted := maps.Clone(filled)
	for _, partition := range listed {
		_, isFilled := filled[keyOf(partition.Values)]
		_, marksFilled := filled[keyOf(withoutDone(partition.Values))]
		if !isFilled && !marksFilled {
			found.empty = append(found.empty, partition)
		}
		delete(unlisted, keyOf(partition.Values))
	}
	for _, key := range slices.Sorted(maps.Keys(unlisted)) {
		found.unlisted = append(found.unlisted, unlisted[key])
	}
	return found, nil
}

// filledPartitions returns those that have files in the head of some branch, by keyOf.
func (e *partitionExpiry) filledPartitions(ctx context.Context, pretended map[string]bool) (map[string]meta.ListedPartition, error) {
	branches, err := e.branch.Branches(ctx)
	if err != nil {
		return nil, err
	}
	filled, layout := map[string]meta.ListedPartition{}, meta.NewDataLayout(e.schema.Options)
	spec := layout.Spec(e.schema)
	for _, b := range branches {
		contents, err := e.headContents(ctx, b)
		if err != nil {
			return nil, fmt.Errorf("reading the partitions in %s: %w", b.Dir, err)
		}
		for row, content := range contents {
			if content.files <= 0 || pretended[row] && b.Dir == e.branch.Dir {
				continue
			}
			values, err := binaryrow.Decode([]byte(row), e.schema.PartitionTypes())
			if err != nil {
				return nil, fmt.Errorf("reading a partition's values: %w", err)
			}
			partition := asListed(layout, &table.Partition{Spec: spec, Values: values})
			filled[keyOf(partition.Values)] = partition
		}
	}
	return filled, nil
}

func (e *partitionExpiry) headContents(ctx context.Context, b *meta.Branch) (map[string]partitionContent, error) {
	head, err := b.Latest(ctx)
	if err != nil || head == nil {
		return nil, err
	}
	written, err := b.ReadSchema(ctx, head.SchemaID)
	if err != nil {
		return nil, err
	}
	if !reflect.DeepEqual(written.PartitionTypes(), e.schema.PartitionTypes()) {
		return nil, fault.Unsupportedf("snapshot %d has other partition keys than the branch that is being expired", head.ID)
	}
	manifests, err := b.ReadManifests(ctx, head)
	if err != nil {
		return nil, err
	}
	return e.totals.count(ctx, b, manifests)
}

// staleAmong returns the empty partitions that this run has dropped, or that are past the time to
// live. The others stay, as a user may have added them ahead of their rows.
func (e *partitionExpiry) staleAmong(ctx context.Context, empty []meta.ListedPartition, dropped []*table.ExpiredPartition) ([]meta.ListedPartition, error) {
	isDropped, layout := map[string]bool{}, meta.NewDataLayout(e.schema.Options)
	for _, partition := range dropped {
		isDropped[keyOf(asListed(layout, partition.Partition).Values)] = true
	}
	var stale, undated []meta.ListedPartition
	for _, partition := range empty {
		values := withoutDone(partition.Values)
		reason, unknown := e.lifetime.expiryReason(e.textPartition(values), partitionContent{undated: true})
		switch {
		case isDropped[keyOf(partition.Values)] || isDropped[keyOf(values)] || reason != "":
			stale = append(stale, partition)
		// The table's formatter is for the legacy text of a value, which the metastore may not have.
		case unknown != nil && (e.lifetime.byUpdate || !hasLegacyNames(e.schema)):
			undated = append(undated, partition)
		}
	}
	// A partition was listed when it was first written, and so no later than its last write.
	since, err := e.branch.Metastore.ListedSince(ctx, namesOf(undated))
	for _, partition := range undated {
		if at, isListed := since[partition.Name]; isListed && at.Before(e.lifetime.instantCutoff) {
			stale = append(stale, partition)
		}
	}
	return stale, err
}

// textPartition has the table's keys, with a metastore's texts as their values.
func (e *partitionExpiry) textPartition(texts []string) *table.Partition {
	partition := &table.Partition{Spec: &table.Spec{}}
	for i, key := range e.schema.PartitionKeys[:min(len(texts), len(e.schema.PartitionKeys))] {
		partition.Spec.Fields = append(partition.Spec.Fields, table.PartitionField{Name: key.Name, Type: schema.Type{Kind: schema.String}})
		partition.Values = append(partition.Values, texts[i])
	}
	return partition
}

// asListed spells a partition as a writer does for the metastore.
func asListed(layout meta.DataLayout, partition *table.Partition) meta.ListedPartition {
	listed := meta.ListedPartition{Dir: path.Dir(layout.BucketDir(partition, 0))}
	layout.Directory = ""
	listed.Name = path.Dir(layout.BucketDir(partition, 0))
	for i, field := range partition.Spec.Fields {
		text := layout.DefaultName
		if value := partition.Values[i]; value != nil && !meta.IsBlank(field.Spell(value)) {
			text = field.Spell(value)
		}
		listed.Values = append(listed.Values, text)
	}
	return listed
}

func keyOf(values []string) string { return fmt.Sprintf("%q", values) }

func withoutDone(values []string) []string {
	values = slices.Clone(values)
	values[len(values)-1] = strings.TrimSuffix(values[len(values)-1], doneSuffix)
	return values
}

func namesOf(partitions []meta.ListedPartition) (names []string) {
	for _, partition := range partitions {
		names = append(names, partition.Name)
	}
	return names
}
