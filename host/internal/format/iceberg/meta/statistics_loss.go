package meta

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"maintd/host/internal/store"
)

// StatisticsState is what storage has of a statistics file.
type StatisticsState int

// The states. A file is damaged if its size is not the recorded one, as after it was cut short.
const (
	StatisticsIntact StatisticsState = iota
	StatisticsMissing
	StatisticsDamaged
)

// StatStatistics looks for a statistics file of either kind. A failure of storage is an error, and no loss.
func StatStatistics(
	ctx context.Context, st store.Store, location string, size int64,
) (store.Entry, StatisticsState, error) {
	stored, err := st.Stat(ctx, location)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return stored, StatisticsMissing, nil
	case err == nil && stored.Size != size:
		return stored, StatisticsDamaged, nil
	}
	return stored, StatisticsIntact, err
}

// RemoveStatistics takes the files of some snapshots, by their ids, out of the metadata.
type RemoveStatistics struct {
	Columns, Partitions []int64
}

func (r *RemoveStatistics) apply(p *patch, document map[string]json.RawMessage) {
	for key, ids := range map[string][]int64{"statistics": r.Columns, "partition-statistics": r.Partitions} {
		if len(ids) > 0 {
			isRemoved := func(i item) bool { return slices.Contains(ids, i.SnapshotID) }
			document[key] = p.encode(slices.DeleteFunc(p.items(document[key]), isRemoved))
		}
	}
}

func (r *RemoveStatistics) addTo(u *Updates) {
	for _, id := range r.Columns {
		u.Updates = append(u.Updates, object{"action": "remove-statistics", "snapshot-id": id})
	}
	for _, id := range r.Partitions {
		u.Updates = append(u.Updates, object{"action": "remove-partition-statistics", "snapshot-id": id})
	}
}
