package meta

import (
	"encoding/json"
	"maps"
	"slices"
)

// RemoveSnapshots removes snapshots with their statistics, and refs.
type RemoveSnapshots struct {
	Snapshots map[int64]bool
	Refs      []string
	// OneByOne gives each snapshot an update of its own, for REST servers that take no list.
	OneByOne bool
}

// bySnapshot are the metadata's lists whose items belong to a snapshot.
var bySnapshot = []string{"snapshots", "statistics", "partition-statistics"}

// item is a member of such a list, or of the snapshot log.
type item struct {
	SnapshotID  int64 `json:"snapshot-id"`
	Sequence    int64 `json:"sequence-number"`
	TimestampMs int64 `json:"timestamp-ms"`
	raw         json.RawMessage
}

func (i item) MarshalJSON() ([]byte, error) { return i.raw, nil }

func (p *patch) items(array json.RawMessage) []item {
	var members []json.RawMessage
	p.decode(array, &members)
	items := make([]item, len(members))
	for i, raw := range members {
		p.decode(raw, &items[i])
		items[i].raw = raw
	}
	return items
}

func (r *RemoveSnapshots) apply(p *patch, document map[string]json.RawMessage) {
	for _, key := range bySnapshot {
		if list, ok := document[key]; ok {
			document[key] = p.encode(slices.DeleteFunc(p.items(list), func(i item) bool { return r.Snapshots[i.SnapshotID] }))
		}
	}
	if len(r.Refs) > 0 {
		refs := p.object(document["refs"])
		for _, name := range r.Refs {
			delete(refs, name)
		}
		document["refs"] = p.join(refs)
	}
	if log, ok := document["snapshot-log"]; ok && len(r.Snapshots) > 0 {
		document["snapshot-log"] = p.encode(sinceLastGap(p.items(log), p.items(document["snapshots"])))
	}
}

// sinceLastGap cuts a snapshot log after its last entry of a snapshot that is gone. A
// query for that entry's time would otherwise get the snapshot before it.
func sinceLastGap(log, snapshots []item) []item {
	has := make(map[int64]bool, len(snapshots))
	for _, s := range snapshots {
		has[s.SnapshotID] = true
	}
	for i, entry := range slices.Backward(log) {
		if !has[entry.SnapshotID] {
			return log[i+1:]
		}
	}
	return log
}

// addTo pins every ref, which catches a rollback. No requirement can forbid a new ref.
func (r *RemoveSnapshots) addTo(u *Updates, t *Table) error {
	columns, partitions, err := t.Statistics()
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(t.Refs)) {
		u.Requirements = append(u.Requirements, object{
			"type": "assert-ref-snapshot-id", "ref": name, "snapshot-id": t.Refs[name].SnapshotID,
		})
	}
	for _, name := range r.Refs {
		u.Updates = append(u.Updates, object{"action": "remove-snapshot-ref", "ref-name": name})
	}
	ids := slices.Sorted(maps.Keys(r.Snapshots))
	for _, id := range ids {
		if columns[id] != nil {
			u.Updates = append(u.Updates, object{"action": "remove-statistics", "snapshot-id": id})
		}
		if partitions[id] != nil {
			u.Updates = append(u.Updates, object{"action": "remove-partition-statistics", "snapshot-id": id})
		}
	}
	size := max(len(ids), 1)
	if r.OneByOne {
		size = 1
	}
	for together := range slices.Chunk(ids, size) {
		u.Updates = append(u.Updates, object{"action": "remove-snapshots", "snapshot-ids": together})
	}
	return nil
}
