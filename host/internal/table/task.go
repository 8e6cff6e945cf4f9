package table

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
)

// Task is one part of a plan, as a value that survives JSON. It has all that the
// manifests say about the part, so another process can rewrite it without reading any.
type Task struct {
	Baseline Baseline `json:"baseline"`
	// Group says how to rewrite. Its unit and its files are in the other fields.
	Group  Group       `json:"group"`
	Bucket int         `json:"bucket"`
	Order  Order       `json:"order"`
	Inputs []TaskInput `json:"inputs"`
	// Partitions has the unit's first, and then any others that inputs are in.
	Partitions []TaskPartition `json:"partitions"`
	// Details is the format's own: more about each input, and the deletes that apply.
	Details json.RawMessage `json:"details"`
}

// TaskInput is a file to rewrite.
type TaskInput struct {
	File
	PartitionIndex int `json:",omitzero"`
}

// TaskPartition is a Partition that names its spec.
type TaskPartition struct {
	SpecID int           `json:"spec_id"`
	Values schema.Values `json:"values"`
}

// Baseline is the state of a table that a plan was made on.
type Baseline struct {
	Branch     string `json:"branch"`
	SnapshotID int64  `json:"snapshot_id"`
	// Fingerprint is equal for two states whose files, tasks and outputs mean the same.
	// It covers the snapshot's manifest lists, the schema and how files are written.
	Fingerprint string `json:"fingerprint"`
}

// ErrBaselineChanged refuses a plan or a task that no longer fits its table.
var ErrBaselineChanged = fault.Conflictf("the table's schema, partitioning, options or history have changed " +
	"since the job was planned; run it again")

// TaskMaker is the planning side of rewriting in other processes.
type TaskMaker interface {
	// Baseline and Task need a scan that found a snapshot.
	Baseline() Baseline
	Task(part Group) (Task, error)
	// ImportResult reverses Rewriter.ExportResult, before done is committed.
	ImportResult(done Rewritten, result []schema.Values) error
}

// TaskReader is the worker's side.
type TaskReader interface {
	// OpenTasks reads the table's definition, and no manifest list or manifest. Like
	// Scan, it fails with a usage error if the branch or the snapshot has gone.
	OpenTasks(ctx context.Context, branch string, snapshotID int64) (TaskOpener, error)
}

// TaskOpener returns a task's part, and a Rewriter that knows only that part's files. It
// refuses a task of another Baseline than the table's. It is safe for concurrent use.
type TaskOpener func(ctx context.Context, task Task) (Rewriter, Group, error)

// NewTask is for formats. It encodes details as JSON.
func NewTask(baseline Baseline, part Group, details any) (Task, error) {
	task := Task{Baseline: baseline, Group: part, Bucket: part.Unit.Bucket, Order: part.Unit.Order}
	indexes := map[*Partition]int{}
	indexOf := func(p *Partition) int {
		if _, known := indexes[p]; !known {
			indexes[p] = len(task.Partitions)
			task.Partitions = append(task.Partitions, TaskPartition{p.Spec.ID, p.Values})
		}
		return indexes[p]
	}
	indexOf(part.Unit.Partition)
	for _, file := range part.Files {
		task.Inputs = append(task.Inputs, TaskInput{*file, indexOf(file.Partition)})
	}
	var err error
	task.Details, err = json.Marshal(details)
	return task, err
}

// ErrDamagedTask refuses a task that contradicts itself.
var ErrDamagedTask = errors.New("the task is damaged; run the job again")

// Open reverses NewTask, given the table's present baseline and its specs by id. The
// files have no Entry yet, and the unit lists no others.
func (t Task) Open(baseline Baseline, specs map[int]*Spec, details any) (Group, error) {
	if t.Baseline != baseline {
		return Group{}, ErrBaselineChanged
	}
	if err := json.Unmarshal(t.Details, details); err != nil {
		return Group{}, fmt.Errorf("%w: %w", ErrDamagedTask, err)
	}
	var partitions []*Partition
	for _, p := range t.Partitions {
		spec := specs[p.SpecID]
		if spec == nil || len(spec.Fields) != len(p.Values) {
			return Group{}, ErrBaselineChanged
		}
		partitions = append(partitions, &Partition{Spec: spec, Values: p.Values})
	}
	var files []*File
	for _, input := range t.Inputs {
		if input.PartitionIndex < 0 || input.PartitionIndex >= len(partitions) {
			return Group{}, ErrDamagedTask
		}
		input.Partition = partitions[input.PartitionIndex]
		files = append(files, &input.File)
	}
	if len(files) == 0 {
		return Group{}, ErrDamagedTask
	}
	part := t.Group
	part.Files = files
	part.Unit = &Unit{Partition: partitions[0], Bucket: t.Bucket, Order: t.Order, Files: files}
	return part, nil
}
