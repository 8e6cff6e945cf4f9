package job

import (
	"context"
	"crypto/sha256"
	"encoding/gob"
	"encoding/json"
	"fmt"
	"io"

	"maintd/host/internal/fault"
	"maintd/host/internal/rewrite"
	"maintd/host/internal/schema"
	"maintd/host/internal/table"
)

// A plan can be handed to other processes, which scan its snapshot for themselves. Some
// rewrite its groups, and one takes their results in and runs Compact, which then only commits.

// handoverVersion covers a stored plan and the results of its groups.
const handoverVersion = 2

type storedPlan struct {
	Version     int            `json:"version"`
	Basis       string         `json:"basis"`
	Branch      string         `json:"branch"`
	SnapshotID  int64          `json:"snapshot_id"`
	Planner     string         `json:"planner"`
	PlannerHash string         `json:"planner_hash"`
	Options     Tuning         `json:"options"`
	Force       bool           `json:"force"`
	Backlog     bool           `json:"backlog"`
	Skipped     Skips          `json:"skipped"`
	Warnings    []string       `json:"warnings"`
	Groups      [][]storedPart `json:"groups"`
}

// storedPart finds its files by their places in the scan, and checks their locations.
type storedPart struct {
	// These two hide the group's own, and so keep those out of the JSON.
	Unit  int
	Files []storedMember
	table.Group
}

type storedMember struct {
	Index    int    `json:"index"`
	Location string `json:"location"`
}

// partResult follows the outputs of a task.
type partResult struct {
	Detached [][]schema.Value
	Skipped  Skips
	Gain     table.Gain
}

func (p *Plan) portable() (table.Portable, string, error) {
	portable, ok := p.compaction.(table.Portable)
	if !ok {
		return nil, "", fault.Unsupportedf("this table can be compacted only within one process")
	}
	return portable, fmt.Sprintf("%x", sha256.Sum256([]byte(portable.Basis()))), nil
}

// Concurrency is how many groups may be rewritten at once, or 0 if no option says.
func (p *Plan) Concurrency() int { return p.request.Options.Concurrency }

// SparesFailures reports whether other groups are committed when one has failed.
func (p *Plan) SparesFailures() bool { return p.request.Options.PartialProgress }

// Export writes a plan that has groups.
func (p *Plan) Export(to io.Writer) error {
	_, basis, err := p.portable()
	if err != nil {
		return err
	}
	stored := storedPlan{
		Version: handoverVersion, Basis: basis, Branch: p.request.Branch, SnapshotID: p.scan.Info().Snapshot.ID,
		Planner: p.Planner, PlannerHash: p.plannerHash, Options: p.request.Options, Force: p.request.Force,
		Backlog: p.Backlog, Skipped: p.Skipped, Warnings: p.Warnings,
	}
	units, places := p.scan.Units(), map[*table.File][2]int{}
	for i := range units {
		for j, file := range units[i].Files {
			places[file] = [2]int{i, j}
		}
	}
	for _, group := range p.Groups {
		var parts []storedPart
		for _, task := range group.tasks {
			part := storedPart{Group: task, Unit: places[task.Files[0]][0]}
			for _, file := range task.Files {
				part.Files = append(part.Files, storedMember{places[file][1], file.Location})
			}
			parts = append(parts, part)
		}
		stored.Groups = append(stored.Groups, parts)
	}
	return json.NewEncoder(to).Encode(stored)
}

// ImportPlan reverses Export. It fails with a conflict if the plan's snapshot has gone, or
// the table's definition has changed so that the plan's outputs would not all be alike.
func ImportPlan(ctx context.Context, target Target, data []byte, journal Journal) (p *Plan, err error) {
	var stored storedPlan
	if err := json.Unmarshal(data, &stored); err != nil || stored.Version != handoverVersion {
		return nil, fmt.Errorf("the plan is not of version %d; run the same maintd on every worker", handoverVersion)
	}
	t, err := table.WithSnapshots(target.Table)
	if err != nil {
		return nil, err
	}
	p = &Plan{
		Table: target.Name, Planner: stored.Planner, Skipped: stored.Skipped, Warnings: stored.Warnings, Backlog: stored.Backlog,
		table: t, plannerHash: stored.PlannerHash, request: CompactRequest{Branch: stored.Branch, Force: stored.Force, Journal: journal},
	}
	p.request.Options = stored.Options
	if p.scan, err = t.Scan(ctx, table.ScanOptions{Branch: stored.Branch, SnapshotID: &stored.SnapshotID}); fault.ClassOf(err) == fault.Usage {
		return nil, fault.Conflictf("what was planned on has gone: %w", err)
	} else if err != nil {
		return nil, err
	}
	if p.compaction, err = p.scan.Compaction(ctx); err != nil {
		return nil, err
	}
	changed := fault.Conflictf("the table's schema, partitioning, options or history have changed since the job was planned; run it again")
	if _, basis, err := p.portable(); err != nil {
		return nil, err
	} else if basis != stored.Basis {
		return nil, changed
	}
	p.Groups = make([]Group, len(stored.Groups))
	for i, parts := range stored.Groups {
		for _, part := range parts {
			task, found := part.within(p.scan.Units())
			if !found {
				return nil, changed
			}
			p.Groups[i].tasks = append(p.Groups[i].tasks, task)
		}
	}
	return p, nil
}

func (p storedPart) within(units []table.Unit) (task table.Group, found bool) {
	if p.Unit < 0 || p.Unit >= len(units) {
		return task, false
	}
	task = p.Group
	task.Unit = &units[p.Unit]
	for _, member := range p.Files {
		files := task.Unit.Files
		if member.Index < 0 || member.Index >= len(files) || files[member.Index].Location != member.Location {
			return task, false
		}
		task.Files = append(task.Files, files[member.Index])
	}
	return task, len(task.Files) > 0
}

// RewriteGroups runs the tasks of some groups, and writes their results for TakeResults.
// After a failure, the caller removes the outputs that the journal was told of.
func RewriteGroups(ctx context.Context, run *Run, p *Plan, from, to int, progress func(int64), results io.Writer) error {
	portable, _, err := p.portable()
	if err != nil {
		return err
	}
	engine, encoder := run.Engine(&outputStore{Store: p.table.Store(), journal: run.Journal}), gob.NewEncoder(results)
	for _, group := range p.Groups[from:to] {
		for _, part := range group.tasks {
			done, skipped, err := rewritePart(ctx, engine, p, part, progress)
			if err != nil {
				return err
			}
			detached := make([][]schema.Value, len(done.Outputs))
			for i, output := range done.Outputs {
				detached[i] = portable.Detach(output)
			}
			if err = rewrite.Pack(encoder, done.Outputs); err == nil {
				err = encoder.Encode(partResult{detached, skipped, done.Group.Gain})
			}
			if rewrite.Release(done.Outputs); err != nil {
				return fmt.Errorf("storing a group's result: %w", err)
			}
		}
	}
	return nil
}

// TakeResults gives some groups the outputs that RewriteGroups made.
func TakeResults(run *Run, p *Plan, from, to int, results io.Reader) error {
	portable, _, err := p.portable()
	if err != nil {
		return err
	}
	engine, decoder := run.Engine(p.table.Store()), gob.NewDecoder(results)
	for i := range p.Groups[from:to] {
		group := &p.Groups[from+i]
		for _, part := range group.tasks {
			var result partResult
			outputs, err := engine.Unpack(decoder)
			if err == nil {
				err = decoder.Decode(&result)
			}
			detached := result.Detached
			if err != nil {
				return err
			} else if len(detached) != len(outputs) {
				return fmt.Errorf("it describes %d of its %d outputs", len(detached), len(outputs))
			}
			for j := range outputs {
				if err := portable.Attach(&outputs[j], detached[j]); err != nil {
					return fmt.Errorf("%s: %w", outputs[j].Location, err)
				}
			}
			part.Gain = result.Gain
			group.taken = append(group.taken, table.Rewritten{Group: without(part, result.Skipped), Outputs: outputs})
			group.takenSkips = append(group.takenSkips, result.Skipped)
		}
	}
	return nil
}

// TakeFailure notes that some groups could not be rewritten.
func (p *Plan) TakeFailure(from, to int, failure error) {
	for i := from; i < to; i++ {
		p.Groups[i].failure = failure
	}
}
