// Package work carries out the daemon's orders: in its own process, or in a
// cluster's worker. An order and its outcome are plain values.
package work

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"maintd/host/internal/api"
	"maintd/host/internal/catalogs"
	"maintd/host/internal/fault"
	"maintd/host/internal/job"
	"maintd/host/internal/setup"
	"maintd/host/internal/table"
)

// Order is one job on one table.
type Order struct {
	api.Request
	Catalog string           `json:"catalog"`
	ID      table.Identifier `json:"id"`
	// Policy is nil if a user asked for the job.
	Policy *api.PluginRef `json:"policy"`
	// Chosen are the partitions that the policy wants compacted, or nil for all.
	Chosen   job.ChosenPartitions `json:"chosen"`
	MaxBytes int64                `json:"max_bytes"`
	// Settings and Version are the daemon's, in an order for a worker.
	Settings *setup.Settings `json:"settings"`
	Version  string          `json:"version"`
}

// Planned is what is known of a job before its long part begins.
type Planned struct {
	Planner *api.PluginRef `json:"planner"`
	Shadow  *job.Shadow    `json:"shadow"`
	Bytes   int64          `json:"bytes"` // to read
}

// Outcome is what a job did, even one that failed.
type Outcome struct {
	Planned
	// Result is what the job's command prints with --json.
	Result  json.RawMessage `json:"result,omitempty"`
	Changed bool            `json:"changed"`

	FilesRemoved int64 `json:"files_removed"`
	FilesAdded   int64 `json:"files_added"`
	BytesWritten int64 `json:"bytes_written"`
	// Backlog is set if the byte limit left work over, which goes on after Rest.
	Backlog bool          `json:"backlog"`
	Rest    time.Duration `json:"rest"`
	// Rival says why the job stood back.
	Rival string `json:"rival"`
}

func (o *Outcome) note(result any, changed bool) {
	o.Result, _ = json.Marshal(result) // results are plain data
	o.Changed = changed
}

// Watcher is told how a job is getting on, from several goroutines.
type Watcher interface {
	Planned(Planned)
	Progress(bytes int64)
}

// Job is an order with its table open.
type Job struct {
	Order
	Table  catalogs.Resolved
	setup  *setup.Setup
	runner job.Runner
	// Journal, if set, is told of a compaction's outputs.
	Journal job.Journal
	dry     bool
}

// Open finds an order's table.
func Open(ctx context.Context, s *setup.Setup, runner *job.Runner, order Order) (*Job, error) {
	resolved, err := s.Catalogs.Load(ctx, order.Catalog, order.ID)
	if err != nil {
		return nil, err
	}
	if order.Settings != nil {
		// Another version may have other defaults.
		if order.Version != runner.Version {
			return nil, fmt.Errorf("the daemon is maintd %s, and this worker is %s; run the same version on both", order.Version, runner.Version)
		}
		if s, err = s.Following(ctx, order.Settings); err != nil {
			return nil, err
		}
	}
	j := &Job{Order: order, Table: resolved, setup: s, runner: *runner}
	if order.Policy != nil {
		j.runner.Policy, j.runner.PolicyHash = order.Policy.Name, *cmp.Or(order.Policy.SHA256, new(""))
	}
	return j, nil
}

// ForWorker returns the order with all that this process's rules say about it.
func (j *Job) ForWorker(ctx context.Context) (order Order, err error) {
	order = j.Order
	order.Version = j.runner.Version
	order.Settings, err = j.setup.Settings(ctx, j.Table, j.Request)
	return order, err
}

// Run does the whole job in this process.
func (j *Job) Run(ctx context.Context, watcher Watcher) (done Outcome, err error) {
	k, err := kindOf(j.Job)
	if err == nil {
		err = k.run(ctx, j, watcher, &done)
	}
	return done, err
}

// Preview returns the result of a dry run, or nil for a job that has none.
func (j *Job) Preview(ctx context.Context) (json.RawMessage, error) {
	if !kinds[j.Job].previews {
		return nil, nil
	}
	dry := *j
	dry.dry = true
	done, err := dry.Run(ctx, nil)
	return done.Result, err
}

// Check refuses a request that could not be run, as far as its words show that.
func Check(ctx context.Context, s *setup.Setup, t catalogs.Resolved, asked api.Request) error {
	k, err := kindOf(asked.Job)
	if err == nil {
		err = CheckKeys(asked)
	}
	if err != nil || k.check == nil {
		return err
	}
	return k.check(ctx, s, t, asked)
}

// ReadsData reports whether a job counts against the limit on bytes read.
func ReadsData(name string) bool { return name == api.Compact || name == api.Analyze }

func kindOf(name string) (kind, error) {
	k, ok := kinds[name]
	if !ok {
		return k, fault.Usagef("%q is not a job; they are %s", name, strings.Join(slices.Sorted(maps.Keys(kinds)), ", "))
	}
	return k, nil
}

// Target is the job's table.
func (j *Job) Target() job.Target { return j.Table.Target() }

// Branch is empty for main.
func (j *Job) Branch() string { return j.setup.Branch(j.Table.Name, j.Request) }

// RefTo names a plugin exactly.
func RefTo(plugin job.Planner) *api.PluginRef {
	ref := &api.PluginRef{Name: plugin.Name()}
	if hash := plugin.SHA256(); hash != "" {
		ref.SHA256 = &hash
	}
	return ref
}
