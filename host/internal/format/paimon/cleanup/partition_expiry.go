package cleanup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"

	"maintd/host/internal/format/paimon/binaryrow"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/table"
)

// partitionExpiry is a plan to drop the partitions that are past their time to live.
type partitionExpiry struct {
	branch   *meta.Branch
	schema   *tableschema.Schema
	lifetime *partitionLifetime // nil if the table states none
	totals   partitionTotals
	batches  [][]*table.ExpiredPartition
	spared   []table.SparedPartition
	planned  map[*table.ExpiredPartition]plannedPartition
	// dropped are those that Drop has taken out so far.
	dropped []*table.ExpiredPartition
	// inMetastore is set if a Hive Metastore lists the table's partitions.
	inMetastore bool
}

// plannedPartition is a partition as the plan found it.
type plannedPartition struct {
	row     string // binary
	content partitionContent
	// order is what Java sorts by before it takes the first so many.
	order []uint16
}

func (e *partitionExpiry) Batches() [][]*table.ExpiredPartition { return e.batches }
func (e *partitionExpiry) Spared() []table.SparedPartition      { return e.spared }

func (c Cleaner) PlanPartitionExpiry(ctx context.Context, options table.PartitionExpiryOptions) (table.PartitionExpiry, error) {
	b, err := c.Table.OpenBranch(ctx, options.Branch)
	if err != nil {
		return nil, err
	}
	return meta.RetryIfExpired(ctx, func() (table.PartitionExpiry, error) {
		e := &partitionExpiry{branch: b, totals: partitionTotals{}, planned: map[*table.ExpiredPartition]plannedPartition{}}
		if err := e.plan(ctx, options); err != nil {
			return nil, err
		}
		return e, nil
	})
}

func (e *partitionExpiry) plan(ctx context.Context, options table.PartitionExpiryOptions) error {
	b := e.branch
	head, current, err := b.HeadAndSchema(ctx)
	if err != nil {
		return err
	}
	e.schema = current
	if err := meta.RefuseTableType(e.schema); err != nil {
		return err
	}
	if _, stated := e.schema.Options[timeToLiveOption]; !stated {
		e.spare(nil, "no_time_to_live", "the table does not set "+timeToLiveOption)
		return nil
	}
	if len(e.schema.PartitionKeys) == 0 {
		e.spare(nil, "unpartitioned", "the table has no partitions")
		return nil
	}
	if e.lifetime, err = readPartitionLifetime(e.schema, options); err != nil {
		return err
	}
	if err := errors.Join(meta.RefuseCommit(e.schema, head), e.checkMetastore(ctx)); err != nil {
		return err
	}
	if err := meta.NewSchemaHistory(b, e.schema).CheckPartitioning(ctx, head); err != nil {
		return err
	}
	manifests, err := b.ReadManifests(ctx, head)
	if err != nil {
		return err
	}
	contents, err := e.totals.count(ctx, b, manifests)
	if err != nil {
		return err
	}
	return e.choose(contents)
}

func (e *partitionExpiry) choose(contents map[string]partitionContent) error {
	layout := meta.NewDataLayout(e.schema.Options)
	spec := layout.Spec(e.schema)
	var all, expired []*table.ExpiredPartition
	for row, content := range contents {
		if content.files <= 0 {
			continue
		}
		values, err := binaryrow.Decode([]byte(row), e.schema.PartitionTypes())
		if err != nil {
			return fmt.Errorf("reading a partition's values: %w", err)
		}
		candidate := &table.ExpiredPartition{
			Partition: &table.Partition{Spec: spec, Values: values}, Files: content.files, Rows: content.rows, Bytes: content.bytes,
		}
		e.planned[candidate] = plannedPartition{row, content, partitionOrder(candidate.Partition, layout.DefaultName)}
		all = append(all, candidate)
	}
	slices.SortFunc(all, func(a, b *table.ExpiredPartition) int {
		return cmp.Or(slices.Compare(e.planned[a].order, e.planned[b].order), strings.Compare(e.planned[a].row, e.planned[b].row))
	})
	for _, candidate := range all {
		reason, skip := e.lifetime.expiryReason(candidate.Partition, e.planned[candidate].content)
		switch {
		case skip != nil:
			e.spare(candidate.Partition, skip.Code, skip.Reason)
		case reason == "":
		case len(expired) == e.lifetime.mostPerRun:
			e.spare(candidate.Partition, "max_num",
				fmt.Sprintf("a run drops at most %d partitions (%s); run it again", len(expired), mostExpiredOption))
		default:
			candidate.Reason, expired = reason, append(expired, candidate)
		}
	}
	e.batches = slices.Collect(slices.Chunk(expired, e.lifetime.batchSize))
	return nil
}

func partitionOrder(partition *table.Partition, nullName string) []uint16 {
	texts := make([]string, len(partition.Values))
	for i, value := range partition.Values {
		texts[i] = nullName
		if value != nil {
			texts[i] = meta.LegacySpelling(partition.Spec.Fields[i].Type, value)
		}
	}
	return utf16.Encode([]rune(strings.Join(texts, ",")))
}

func (e *partitionExpiry) spare(partition *table.Partition, code, reason string) {
	e.spared = append(e.spared, table.SparedPartition{Skip: table.Skip{Code: code, Reason: reason}, Partition: partition})
}
