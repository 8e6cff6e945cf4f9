package paimon

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/table"
)

// expiry is a plan for every branch of a table.
type expiry struct {
	table     *paimonTable
	retention table.Retention
	branches  []*branchExpiry // main first
	spared    []table.Skip
}

// branchExpiry says what goes from one branch. Snapshots and changelogs go from the
// oldest on, since Paimon's readers count on their ids having no gaps.
type branchExpiry struct {
	*holdings
	rules retention
	// expiring are the oldest snapshots, and copied the newest of those, which
	// become changelogs.
	expiring, copied []*snapshot
	oldChangelogs    []*snapshot
	oldConsumers     []consumer
}

func (t *paimonTable) PlanExpiry(ctx context.Context, retention table.Retention) (table.Expiry, error) {
	e, err := t.planExpiry(ctx, retention)
	if err != nil {
		return nil, err
	}
	return e, nil
}

func (t *paimonTable) planExpiry(ctx context.Context, retention table.Retention) (*expiry, error) {
	if n := retention.RetainLast; n != nil && *n < 1 {
		return nil, fault.Usagef("a table must retain at least one snapshot")
	}
	all, err := t.inventory(ctx, failOnDamage)
	if err != nil {
		return nil, err
	}
	e := &expiry{table: t, retention: retention}
	for _, h := range all {
		b := &branchExpiry{holdings: h}
		if e.branches = append(e.branches, b); h.unsettled || len(h.snapshots) == 0 {
			continue
		}
		if b.rules, err = readRetention(h.current.Options, all[0].current.Options, retention); err != nil {
			return nil, err
		}
		if err := e.planBranch(ctx, b); err != nil {
			return nil, err
		}
	}
	if main := all[0].current; main != nil {
		e.spared = append(e.spared, statedRetention(main.Options).Overruling(retention)...)
	}
	return e, nil
}

func (e *expiry) planBranch(ctx context.Context, b *branchExpiry) error {
	if err := refuseHiddenReferences(b.snapshots[len(b.snapshots)-1]); err != nil {
		return err
	}
	consumers, err := b.consumers(ctx)
	if err != nil {
		return err
	}
	var readers []hold
	for _, c := range consumers {
		if b.rules.consumerAge != forever && e.retention.Now.Sub(c.file.Modified) > b.rules.consumerAge {
			b.oldConsumers = append(b.oldConsumers, c)
		} else {
			readers = append(readers, b.consumerHold(c))
		}
	}
	// Files beyond the catalog's head are a rollback's to remove, or newer than the plan.
	history := b.snapshots
	if b.head != nil {
		history = history[:countBefore(history, b.head.ID+1)]
	}
	// As in Java, a snapshot's age counts from when it stopped being the newest.
	due := b.rules.snapshots.due(len(history), e.retention.Now, func(i int) time.Time { return history[i+1].time() })
	if due > 0 {
		holds, err := e.holdsOn(ctx, b)
		if err != nil {
			return err
		}
		if b.rules.consumersHoldSnapshots {
			holds = append(holds, readers...)
		}
		b.expiring = e.withhold(b, history[:due], holds)
	}
	if b.rules.decoupled {
		e.planChangelogs(b, len(history)-len(b.expiring), readers)
	}
	return nil
}

func (e *expiry) holdsOn(ctx context.Context, b *branchExpiry) ([]hold, error) {
	tags, err := b.tagHolds()
	if err != nil {
		return nil, err
	}
	iceberg, err := b.icebergHolds(ctx)
	return slices.Concat(b.writerHolds(e.retention.Now.Add(-e.retention.WriterGrace)), tags, iceberg), err
}

// countBefore is how many of some ascending snapshots have a lower id.
func countBefore(snapshots []*snapshot, id int64) int {
	n, _ := slices.BinarySearchFunc(snapshots, id, func(s *snapshot, id int64) int { return cmp.Compare(s.ID, id) })
	return n
}

// withhold returns those of the due that no hold keeps, and notes the holds that keep any.
func (e *expiry) withhold(b *branchExpiry, due []*snapshot, holds []hold) []*snapshot {
	free := len(due)
	for _, h := range holds {
		n := countBefore(due, h.from)
		if b.name() != "" {
			h.why.Reason = fmt.Sprintf("on branch %q, %s", b.name(), h.why.Reason)
		}
		if free = min(free, n); n < len(due) && !slices.Contains(e.spared, h.why) {
			e.spared = append(e.spared, h.why)
		}
	}
	return due[:free]
}

// planChangelogs counts the retained snapshots as changelogs too, and like Java
// always leaves the newest changelog.
func (e *expiry) planChangelogs(b *branchExpiry, retained int, readers []hold) {
	stored := b.changelogs[:countBefore(b.changelogs, b.snapshots[0].ID)] // an interrupted expiry leaves more
	line := slices.Concat(stored, b.expiring)
	if len(line) == 0 {
		return
	}
	due := b.rules.changelogs.due(len(line)+retained, e.retention.Now, func(i int) time.Time {
		if i >= len(line) {
			return e.retention.Now
		}
		return line[i].time()
	})
	going := len(e.withhold(b, line[:min(due, len(line)-1)], readers))
	b.oldChangelogs, b.copied = stored[:min(going, len(stored))], line[max(going, len(stored)):]
}

func (e *expiry) Stated() bool { return statesRetention(e.branches[0].current.Options) }

func (e *expiry) Spared() []table.Skip { return e.spared }

func (b *branchExpiry) isEmpty() bool {
	return len(b.expiring)+len(b.oldChangelogs)+len(b.oldConsumers) == 0
}

func (e *expiry) IsEmpty() bool {
	return !slices.ContainsFunc(e.branches, func(b *branchExpiry) bool { return !b.isEmpty() })
}

func (e *expiry) Snapshots() (snapshots []table.ExpiringSnapshot) {
	for _, b := range e.branches {
		for i, s := range b.expiring {
			reason := fmt.Sprintf("replaced at least %s ago", b.rules.snapshots.age)
			if most := b.rules.snapshots.most; len(b.snapshots)-i > most {
				reason = fmt.Sprintf("not among the newest %d", most)
			}
			snapshots = append(snapshots, table.ExpiringSnapshot{Snapshot: s.summary(), Branch: b.name(), Reason: reason})
		}
	}
	slices.SortStableFunc(snapshots, func(a, b table.ExpiringSnapshot) int { return a.Time.Compare(b.Time) })
	return snapshots
}

// boundary is the oldest snapshot that stays.
func (b *branchExpiry) boundary() *snapshot { return b.snapshots[len(b.expiring)] }

// Candidates leaves out what the oldest retained snapshot needs, which is nearly everything.
func (e *expiry) Candidates(ctx context.Context, visit table.Visitor) error {
	var roots []*root
	for _, b := range e.branches {
		for _, ref := range b.discards() {
			if err := visit(ref); err != nil {
				return err
			}
		}
		if len(b.expiring)+len(b.oldChangelogs) == 0 {
			continue
		}
		boundary := b.snapshotRoot(b.boundary())
		boundary.spares = true
		roots = append(append(roots, boundary), b.changelogRoots(b.oldChangelogs)...)
		for _, s := range b.expiring {
			roots = append(roots, b.snapshotRoot(s))
		}
	}
	return e.table.leftBy(ctx, roots, visit)
}

func (e *expiry) Survivors(ctx context.Context, visit table.Visitor) error {
	var all []*holdings
	for _, b := range e.branches {
		after := *b.holdings
		after.snapshots = b.snapshots[len(b.expiring):]
		after.changelogs = slices.Concat(b.changelogs[len(b.oldChangelogs):], b.copied)
		all = append(all, &after)
	}
	return e.table.reach(ctx, rootsOf(all), visit)
}
