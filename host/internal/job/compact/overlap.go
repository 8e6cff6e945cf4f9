package compact

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"maintd/host/internal/job"
	"maintd/host/internal/table"
)

// Another engine's rewrite can miss equality deletes that maintd compacts while it runs: see
// table.OverlapRepairer. This file prevents that where the engine is known, and repairs it otherwise.

// overlapWindow covers a nightly job.
const overlapWindow = 25 * time.Hour

// overlapState is what a job has found before it planned.
type overlapState struct {
	// Pending describes an overlap that a plan which only reads has left as it is.
	Pending string        `json:"-"`
	Repair  *table.Repair `json:"repair,omitempty"`
}

// scanAfterRepair repairs an overlap first, if the request may write.
func scanAfterRepair(ctx context.Context, run *job.Run, t table.Table, request Request) (_ table.Scan, state overlapState, _ error) {
	scan, err := scanFor(ctx, t, request)
	repairer, ok := scan.(table.OverlapRepairer)
	if !ok {
		return scan, state, err
	}
	overlap, err := repairer.Overlap(ctx)
	if overlap == "" {
		return scan, state, err
	}
	if !request.mayRepair {
		state.Pending = overlap + "; compact repairs that first"
		run.Log.Warn(state.Pending, "table", run.Target.Name)
		return scan, state, nil
	}
	if state.Repair, err = repairer.RepairOverlap(ctx, run.Origin()); err != nil {
		return nil, state, fmt.Errorf("%s; repairing that: %w", overlap, err)
	}
	for _, warning := range state.warnings() {
		run.Log.Warn(warning, "table", run.Target.Name)
	}
	if !state.endsJob(request) {
		scan, err = scanFor(ctx, t, request)
	}
	return scan, state, err
}

// endsJob is true for a scheduled job that repairs. It has not waited for writers, as a compaction must.
func (state overlapState) endsJob(request Request) bool {
	return request.Advice != nil && (request.Advice.RepairOnly || state.Repair != nil)
}

func (state overlapState) warnings() []string {
	if state.Repair != nil {
		return slices.Clone(state.Repair.Warnings)
	} else if state.Pending != "" {
		return []string{state.Pending}
	}
	return []string{}
}

// repairPlan is that of a job which does nothing else.
func repairPlan(ctx context.Context, name string, t table.Table, scan table.Scan, request Request,
	state overlapState,
) (plan *Plan, err error) {
	request.Options.RemoveDanglingDeletes = new(false)
	plan = &Plan{
		Table: name, SnapshotID: job.SnapshotID(scan.Info().Snapshot), Planner: request.Planner.Name(), Groups: []Group{},
		Skipped: job.Skips{}, Warnings: state.warnings(), table: t, request: request, overlap: state,
	}
	if state.Pending != "" { // A dry run asks it whether the table can be committed to.
		if plan.compaction, err = scan.Compaction(ctx); err != nil {
			return nil, err
		}
	}
	return plan, nil
}

func (result *Result) countRepair(repair *table.Repair) {
	if repair != nil {
		result.SnapshotIDs = slices.Insert(result.SnapshotIDs, 0, strconv.FormatInt(repair.SnapshotID, 10))
		result.DeleteFilesRestored = repair.DeleteFiles
	}
}

// rivalWindow is the option's value, or the format's default.
func (t Tuning) rivalWindow(ofFormat time.Duration) time.Duration {
	if t.RivalWindow == nil {
		return ofFormat
	}
	return *t.RivalWindow
}

// heedRivalRewrite keeps a scheduled job from compacting equality deletes while another engine is
// known to rewrite the table's data. A command only warns.
func (p *Plan) heedRivalRewrite(scan table.Scan, choice *table.DeleteChoice, wishes deleteWishes) {
	repairer, ok := scan.(table.OverlapRepairer)
	window := p.request.Options.rivalWindow(overlapWindow)
	if !ok || window == 0 {
		return
	}
	rewrite := repairer.RivalRewrite(time.Now().Add(-window))
	if rewrite == nil {
		return
	}
	reason := fmt.Sprintf("another engine rewrote this table's data in snapshot %d, and its next rewrite could bring back rows "+
		"whose equality deletes maintd compacts meanwhile; stop that job. The daemon leaves equality deletes alone until %s; "+
		`once that job is stopped, options.compact.rival-compactor-window = "0s" ends the wait`,
		rewrite.ID, rewrite.Time.Add(window).Format(time.RFC3339))

	var atRisk, wished, others []*table.File
	hasEqualityDeletes := repairer.WithEqualityDeletes(choice.Available)
	for _, file := range choice.Available {
		if !hasEqualityDeletes[file] {
			others = append(others, file)
			continue
		}
		atRisk = append(atRisk, file)
		if wishes[file] != "" {
			wished = append(wished, file)
		}
	}
	if p.request.Advice == nil {
		if len(wished) > 0 {
			p.Warnings = append(p.Warnings, reason)
		}
		return
	}
	choice.Available, choice.Withheld = others, append(choice.Withheld, atRisk...)
	if len(wished) > 0 {
		p.Skipped.Remove(wished...)
		p.Skipped.Add(table.Skip{Code: "rival_compactor", Reason: reason}, wished...)
	}
}
