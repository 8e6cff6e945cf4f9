// Package cleanup expires a Paimon table's snapshots, partitions and tags, and restores
// what was expired. It also creates automatic tags, says where orphans may lie, checks
// the table for damage, and drops missing files from it.
package cleanup

import (
	"context"

	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/scan/reach"
	"maintd/host/internal/format/paimon/scan/verify"
	"maintd/host/internal/table"
)

// Cleaner plans what may go from a table, and checks what stays.
type Cleaner struct{ Table *meta.Table }

// StatedRetention implements table.Table.
func (c Cleaner) StatedRetention(ctx context.Context) (table.StatedRetention, error) {
	current, err := c.Table.Main().LatestSchema(ctx)
	if err != nil {
		return table.StatedRetention{}, err
	}
	_, err = meta.ReadRetention(current.Options, current.Options, table.Retention{})
	return meta.StatedRetention(current.Options), err
}

func (c Cleaner) Verify(ctx context.Context, expiring []table.ExpiringSnapshot) error {
	all, err := reach.Inventory(ctx, c.Table, meta.FailOnDamage)
	if err != nil {
		return err
	}
	if err := c.Table.RefreshManifests(ctx); err != nil {
		return err
	}
	for _, h := range all {
		var firstRetained int64
		for _, s := range expiring {
			if s.Branch == h.Name() {
				firstRetained = max(firstRetained, s.ID+1)
			}
		}
		atStake := h.Snapshots[meta.CountBefore(h.Snapshots, firstRetained):]
		if len(expiring) > 0 {
			// Of the files that an expiry frees, a snapshot can have only those that its parent has.
			atStake = atStake[:min(len(atStake), 1)]
		}
		if err := verify.Branch(ctx, h, atStake, func(found *table.Incomplete) error { return found }); err != nil {
			return err
		}
	}
	return nil
}
