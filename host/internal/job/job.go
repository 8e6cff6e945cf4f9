// Package job holds the maintenance jobs. Each is a plan, which reads only,
// and then its execution. No job knows which table format it works on.
package job

import (
	"log/slog"

	"maintd/host/internal/budget"
	"maintd/host/internal/state"
	"maintd/host/internal/table"
)

// Runner runs jobs under shared limits.
type Runner struct {
	Budget  *budget.Budget
	Threads int
	// SpillDir and SpillSize are for rewrites that outgrow the budget.
	SpillDir  string
	SpillSize int64
	// State, if set, keeps tallies from one job to the next.
	State   *state.State
	Log     *slog.Logger
	Version string // of maintd, for commits to record
	// Policy and PolicyHash, for commits to record, name the policy that asked.
	Policy, PolicyHash string
}

func (r *Runner) origin() table.Origin {
	return table.Origin{Version: r.Version, Policy: r.Policy, PolicyHash: r.PolicyHash}
}

// Target is the table that a job works on.
type Target struct {
	Name  string // for logs and results
	Table table.Table
	// Neighbours is nil where no catalog is configured.
	Neighbours table.Neighbours
}

// Skip is files that a job leaves alone, and why.
type Skip struct {
	Code   string   `json:"code"`
	Reason string   `json:"reason"`
	Files  []string `json:"files"`
}

// Skips gathers files under their reasons.
type Skips []Skip

func (s *Skips) add(why table.Skip, files ...*table.File) {
	// A planner can give each unit a reason of its own, so look back only a little.
	const lookBack = 16
	for i := len(*s) - 1; i >= max(0, len(*s)-lookBack); i-- {
		if skip := &(*s)[i]; skip.Code == why.Code && skip.Reason == why.Reason {
			skip.Files = appendLocations(skip.Files, files)
			return
		}
	}
	*s = append(*s, Skip{why.Code, why.Reason, appendLocations(nil, files)})
}

func appendLocations(locations []string, files []*table.File) []string {
	for _, file := range files {
		locations = append(locations, file.Location)
	}
	return locations
}

func totalSize(files []*table.File) int64 {
	var size int64
	for _, file := range files {
		size += file.Size
	}
	return size
}
