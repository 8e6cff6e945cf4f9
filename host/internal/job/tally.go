package job

import (
	"bytes"
	"cmp"
	"context"
	"time"

	"maintd/host/internal/fault"
	"maintd/host/internal/state"
	"maintd/host/internal/table"
)

// Tally measures a branch, going on from the tally in the state, which may be nil.
func Tally(ctx context.Context, memory *state.State, t table.Table, branch string) (*table.Tally, error) {
	return advanceTally(ctx, memory, t, branch, memory.SaveTally)
}

func advanceTally(ctx context.Context, memory *state.State, t table.Table, branch string, save func(context.Context, state.Key, state.Tally)) (*table.Tally, error) {
	tallier, ok := t.(table.Tallier)
	if !ok {
		return nil, fault.Unsupportedf("the files of the table at %s cannot be tallied", t.Location())
	}
	key := state.Key{Format: t.Format(), Location: t.Location(), Branch: cmp.Or(branch, "main")}
	before := memory.Tally(ctx, key)
	tally, err := tallier.Tally(ctx, branch, before.Saved)
	if err != nil {
		return nil, err
	}
	if tally.Token != before.Token || !bytes.Equal(tally.Saved, before.Saved) {
		save(ctx, key, state.Tally{Token: tally.Token, Saved: tally.Saved})
	}
	return tally, nil
}

// PartitionList is the figures of each partition that has files.
type PartitionList struct {
	Table      string             `json:"table"`
	SnapshotID *string            `json:"snapshot_id"`
	Partitions []PartitionFigures `json:"partitions"`
}

// PartitionFigures describes one partition. Null is unknown, or does not apply.
type PartitionFigures struct {
	Partition map[string]*string `json:"partition"`
	SpecID    int                `json:"spec_id"`
	// Rows, Files and Bytes are of data files, before deletes and merging.
	Rows            Figure     `json:"record_count"`
	Files           int64      `json:"file_count"`
	Bytes           int64      `json:"file_size_in_bytes"`
	LastCreated     *time.Time `json:"last_file_creation_time"`
	DeleteFiles     int64      `json:"delete_file_count"`
	DeletedRows     Figure     `json:"deleted_record_count"`
	EqualityDeletes Figure     `json:"equality_delete_record_count"`
	SortedRuns      Figure     `json:"sorted_runs"`

	Name string `json:"-"` // for people; empty in an unpartitioned table
}

// Partitions lists a branch's partitions from its tally.
func Partitions(ctx context.Context, memory *state.State, target Target, branch string) (*PartitionList, error) {
	tally, err := Tally(ctx, memory, target.Table, branch)
	if err != nil {
		return nil, err
	}
	list := &PartitionList{Table: target.Name, SnapshotID: snapshotID(tally.Info.Snapshot), Partitions: make([]PartitionFigures, len(tally.Partitions))}
	for i := range tally.Partitions {
		p := &tally.Partitions[i]
		list.Partitions[i] = PartitionFigures{
			Partition: p.Partition.Map(), SpecID: p.Partition.Spec.ID, Name: p.Partition.String(),
			Rows: Figure(p.Rows), Files: p.Files, Bytes: p.Bytes, SortedRuns: Figure(p.SortedRuns()),
			DeleteFiles: p.DeleteFiles, DeletedRows: Figure(p.DeletedRows), EqualityDeletes: Figure(p.EqualityDeletes),
		}
		if !p.LastCreated.IsZero() {
			list.Partitions[i].LastCreated = new(p.LastCreated.UTC())
		}
	}
	return list, nil
}
