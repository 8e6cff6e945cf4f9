// Package api is what the daemon tells and what it can be asked. The daemon
// implements it, and web serves it over HTTP. The JSON keys are kept for good.
package api

import (
	"context"
	"errors"

	"maintd/host/internal/job"
)

// Errors that a Service wraps, for a caller to tell apart.
var (
	ErrNotFound = errors.New("not found")
	// ErrBusy refuses a job because the queue is full or the daemon is stopping.
	ErrBusy = errors.New("busy")
)

// Service is a running daemon. It is safe for concurrent use. A table is always
// named as catalog.database.table.
type Service interface {
	Status() Status
	// Tables returns the tables that the rules match, most in need first. It reads
	// nothing from storage.
	Tables() []Table
	// Table adds the details, which reads the table's history.
	Table(ctx context.Context, name string) (*TableDetail, error)

	// Inspect and Plan run at once, and write nothing.
	Inspect(ctx context.Context, request Request) (*job.Health, error)
	Plan(ctx context.Context, request Request) (*job.Plan, error)
	// Trigger checks a request and queues it ahead of the policies' jobs. Pauses,
	// windows and back-off do not hold it up.
	Trigger(ctx context.Context, request Request) (*Job, error)

	// Jobs returns jobs, newest first.
	Jobs(ctx context.Context, filter JobFilter) ([]Job, error)
	Job(ctx context.Context, id int64) (*Job, error)
	// Cancel asks a job to stop, and returns at once. One that has ended stays so.
	Cancel(ctx context.Context, id int64) (*Job, error)

	// Pause keeps the policies from starting jobs on the tables that a pattern
	// matches. Resume lifts the pause with that pattern, and every pause if it is
	// "*". Both return the patterns that are then paused.
	Pause(ctx context.Context, pattern string) ([]string, error)
	Resume(ctx context.Context, pattern string) ([]string, error)
}

// The jobs that can be run.
const (
	Compact          = "compact"
	CompactManifests = "compact-manifests"
	Analyze          = "analyze"
	Repair           = "repair"
	Expire           = "expire"
	Orphans          = "orphans"
	ExpirePartitions = "expire-partitions"
	Tags             = "tags"
	Check            = "check"
)

// Request is a job as a user asks for it; its fields are the command's flags.
// Those that are pointers are nil unless given, so that an empty value is an error
// and never "the whole table".
type Request struct {
	Table  string `json:"table"`
	Job    string `json:"job,omitempty"` // compact if empty
	Branch string `json:"branch,omitempty"`

	// Planner is a name. Only a command that runs by itself may give a file.
	Planner string `json:"planner,omitempty"`
	// Options are each [name:]key=value; for the jobs without a planner, key=value.
	Options       []string `json:"options,omitempty"`
	Partitions    *string  `json:"partitions,omitempty"`
	Where         *string  `json:"where,omitempty"`
	CaseSensitive bool     `json:"case_sensitive,omitempty"`
	Snapshot      *string  `json:"snapshot,omitempty"`
	Full          bool     `json:"full,omitempty"`
	// SortByTable asks for the table's own order, and Sort for given columns.
	SortByTable bool    `json:"sort_by_table,omitempty"`
	Sort        *string `json:"sort,omitempty"`
	ZOrder      *string `json:"zorder,omitempty"`

	// Columns is for analyze: nil is all, and empty is none.
	Columns []string `json:"columns,omitzero"`
}

// JobFilter chooses jobs. The zero value is the newest hundred.
type JobFilter struct {
	Table  string // exact
	Before int64  // only lower ids, for paging
	Limit  int    // at most 1,000
}

// Count is how many jobs to return.
func (f JobFilter) Count() int {
	if f.Limit <= 0 {
		return 100
	}
	return min(f.Limit, 1000)
}
