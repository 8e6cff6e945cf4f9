package meta

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
)

// AddSnapshots adds snapshots without moving any branch, and refs that the table lacks.
type AddSnapshots struct {
	Snapshots           []*Snapshot
	Refs                map[string]Ref
	Statistics          []*StatisticsFile
	PartitionStatistics []*PartitionStatisticsFile
	// From is earlier metadata that has the snapshots and their statistics. They are
	// copied from it with all their fields. A REST catalog needs none.
	From *Table
}

func (a *AddSnapshots) apply(p *patch, document map[string]json.RawMessage) {
	wanted := map[string]map[int64]bool{"snapshots": {}, "statistics": {}, "partition-statistics": {}}
	for _, s := range a.Snapshots {
		wanted["snapshots"][s.ID] = true
	}
	for _, file := range a.Statistics {
		wanted["statistics"][file.SnapshotID] = true
	}
	for _, file := range a.PartitionStatistics {
		wanted["partition-statistics"][file.SnapshotID] = true
	}
	earlier := p.object(a.From.plain)
	for _, key := range bySnapshot {
		added := slices.DeleteFunc(p.items(earlier[key]), func(i item) bool { return !wanted[key][i.SnapshotID] })
		if len(added) == 0 {
			continue
		}
		all := slices.Concat(added, slices.DeleteFunc(p.items(document[key]), func(i item) bool { return wanted[key][i.SnapshotID] }))
		slices.SortStableFunc(all, func(a, b item) int {
			return cmp.Or(cmp.Compare(a.Sequence, b.Sequence), cmp.Compare(a.TimestampMs, b.TimestampMs))
		})
		document[key] = p.encode(all)
	}
	if len(a.Refs) > 0 {
		refs, earlierRefs := p.object(document["refs"]), p.object(earlier["refs"])
		for name := range a.Refs {
			refs[name] = earlierRefs[name]
		}
		document["refs"] = p.join(refs)
	}

	// The logs are joined only where they overlap: nobody knows what lay in a gap.
	if log, earlierLog := p.items(document["snapshot-log"]), p.items(earlier["snapshot-log"]); len(log) > 0 {
		start := slices.IndexFunc(earlierLog, func(i item) bool {
			return i.SnapshotID == log[0].SnapshotID && i.TimestampMs == log[0].TimestampMs
		})
		if start > 0 {
			document["snapshot-log"] = p.encode(slices.Concat(sinceLastGap(earlierLog[:start], p.items(document["snapshots"])), log))
		}
	}
}

func (a *AddSnapshots) addTo(u *Updates) {
	for _, s := range a.Snapshots {
		u.Updates = append(u.Updates, object{"action": "add-snapshot", "snapshot": s})
	}
	for _, name := range slices.Sorted(maps.Keys(a.Refs)) {
		ref := a.Refs[name]
		update := object{"action": "set-snapshot-ref", "ref-name": name, "type": ref.Type, "snapshot-id": ref.SnapshotID}
		for key, value := range map[string]*int64{
			"min-snapshots-to-keep": ref.MinSnapshots, "max-snapshot-age-ms": ref.MaxSnapshotAgeMs, "max-ref-age-ms": ref.MaxRefAgeMs,
		} {
			if value != nil {
				update[key] = *value
			}
		}
		u.Requirements = append(u.Requirements, object{"type": "assert-ref-snapshot-id", "ref": name, "snapshot-id": nil})
		u.Updates = append(u.Updates, update)
	}
	for _, file := range a.Statistics {
		u.Updates = append(u.Updates, object{"action": "set-statistics", "snapshot-id": file.SnapshotID, "statistics": file})
	}
	for _, file := range a.PartitionStatistics {
		u.Updates = append(u.Updates, object{"action": "set-partition-statistics", "partition-statistics": file})
	}
}
