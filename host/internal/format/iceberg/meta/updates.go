package meta

import (
	"encoding/json"
	"fmt"
)

type object = map[string]any

// Updates is a change as a REST catalog takes it.
type Updates struct {
	Requirements []map[string]any `json:"requirements"`
	Updates      []map[string]any `json:"updates"`
}

// Updates is Apply for a catalog that edits the metadata itself. That catalog applies
// the change on top of whatever else has happened, unless a requirement forbids it.
// So they pin all that a snapshot is made from and that the protocol can name. The
// catalog itself refuses a sequence number or first row id that has been taken, and
// with them a snapshot of another format version.
func (t *Table) Updates(change Change) (Updates, error) {
	u := Updates{Requirements: []object{}}
	if t.UUID != "" {
		u.Requirements = append(u.Requirements, object{"type": "assert-table-uuid", "uuid": t.UUID})
	}
	if s := change.Snapshot; s != nil {
		var document struct {
			Refs map[string]map[string]json.RawMessage `json:"refs"`
		}
		if err := json.Unmarshal(t.plain, &document); err != nil {
			return u, fmt.Errorf("table metadata %s: %w", t.File, err)
		}
		// The update replaces the whole ref, so its retention is sent again.
		ref := object{}
		for key, value := range document.Refs[change.Branch] {
			ref[key] = value
		}
		ref["action"] = "set-snapshot-ref"
		ref["ref-name"] = change.Branch
		ref["type"] = "branch"
		ref["snapshot-id"] = s.ID
		var head *int64
		if current, ok := t.Refs[change.Branch]; ok {
			head = &current.SnapshotID
		}
		u.Requirements = append(u.Requirements,
			object{"type": "assert-ref-snapshot-id", "ref": change.Branch, "snapshot-id": head},
			object{"type": "assert-current-schema-id", "current-schema-id": t.layout.CurrentSchemaID},
			object{"type": "assert-default-spec-id", "default-spec-id": t.DefaultSpecID})
		u.Updates = append(u.Updates, object{"action": "add-snapshot", "snapshot": s}, ref)
	}
	if file := change.Statistics; file != nil {
		u.Updates = append(u.Updates, object{"action": "set-statistics", "snapshot-id": file.SnapshotID, "statistics": file})
	}
	if file := change.PartitionStatistics; file != nil {
		u.Updates = append(u.Updates, object{"action": "set-partition-statistics", "partition-statistics": file})
	}
	if change.RemoveStatistics != nil {
		change.RemoveStatistics.addTo(&u)
	}
	if change.RemoveSnapshots != nil {
		return u, change.RemoveSnapshots.addTo(&u, t)
	}
	if change.AddSnapshots != nil {
		change.AddSnapshots.addTo(&u)
	}
	return u, nil
}
