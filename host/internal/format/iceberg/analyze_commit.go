package iceberg

import (
	"context"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/iceberg/meta"
)

// commitStatistics publishes a change that is recognised by the names of its files.
func (a *analysis) commitStatistics(ctx context.Context, change meta.Change) error {
	id := a.snapshot.ID
	inDoubt, err := a.table.amend(ctx, a.metadata, func(_ context.Context, base *meta.Table) (*meta.Change, error) {
		columnFiles, partitionFiles, err := base.Statistics()
		if err != nil {
			return nil, err
		}
		columns, partitions := columnFiles[id], partitionFiles[id]
		switch planned := a.columnFiles[id]; {
		case columns != nil && change.Statistics != nil && columns.Path == change.Statistics.Path,
			partitions != nil && change.PartitionStatistics != nil && partitions.Path == change.PartitionStatistics.Path:
			return nil, nil
		case base.FormatVersion != a.metadata.FormatVersion:
			return nil, fault.Conflictf("the table was upgraded to format version %d meanwhile; run analyze again", base.FormatVersion)
		case base.Snapshot(id) == nil:
			return nil, fault.Conflictf("snapshot %d expired while it was analysed; run analyze again", id)
		case change.Statistics != nil && columns != nil && (planned == nil || planned.Path != columns.Path),
			change.PartitionStatistics != nil && partitions != nil:
			return nil, fault.Conflictf("someone else published statistics of snapshot %d meanwhile", id)
		}
		return &change, nil
	})
	if inDoubt {
		return fault.Unknownf("the statistics of snapshot %d may or may not have been published, so their files stay: %w", id, err)
	}
	return err
}
