package iceberg

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/iceberg/catalog"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/table"
)

// expiry is a table.Expiry.
type expiry struct {
	table     *handle
	planned   *meta.Table
	retention table.Retention
	verdict   *verdict
	expiring  map[int64]bool
}

func (h *handle) PlanExpiry(ctx context.Context, retention table.Retention) (table.Expiry, error) {
	current, _, err := h.loadDeletable(ctx)
	if err != nil {
		return nil, err
	}
	e := &expiry{table: h, planned: current, retention: retention, expiring: map[int64]bool{}}
	if e.verdict, err = judge(current, retention, func(string) bool { return true }); err != nil {
		return nil, err
	}
	for _, s := range current.Snapshots {
		if !e.verdict.kept[s.ID] {
			e.expiring[s.ID] = true
		}
	}
	if e.IsEmpty() {
		return e, nil
	}
	if refs := e.verdict.expiredRefs; len(refs) > 0 {
		h.log.Info("branches and tags are past their maximum age", "table", h.Location(), "refs", refs)
	}
	if _, err := current.Suffix(); err != nil {
		return nil, err
	}
	return e, h.authorizeCommit(ctx, current)
}

func (e *expiry) Stated() bool         { return statesRetention(e.planned) }
func (e *expiry) Spared() []table.Skip { return e.verdict.spared }
func (e *expiry) IsEmpty() bool        { return len(e.expiring) == 0 && len(e.verdict.expiredRefs) == 0 }

func (e *expiry) goes(id int64) bool  { return e.expiring[id] }
func (e *expiry) stays(id int64) bool { return !e.expiring[id] }

func (e *expiry) Snapshots() (expiring []table.ExpiringSnapshot) {
	snapshots := snapshotsWhere(e.planned, e.goes)
	slices.SortStableFunc(snapshots, func(a, b *meta.Snapshot) int { return cmp.Compare(a.TimestampMs, b.TimestampMs) })
	for _, s := range snapshots {
		expiring = append(expiring, table.ExpiringSnapshot{Snapshot: *describe(s), Reason: e.verdict.reason(s)})
	}
	return expiring
}

// Candidates leaves out the manifests that a retained snapshot lists, unread.
func (e *expiry) Candidates(ctx context.Context, visit table.Visitor) error {
	if len(e.expiring) == 0 {
		return nil
	}
	w := e.table.newWalk()
	w.onFailure = e.table.explainLoss
	if _, err := w.lists(ctx, snapshotsWhere(e.planned, e.stays)); err != nil {
		return err
	}
	w.visiting(visit).onFailure = e.table.passOverLoss
	if err := w.snapshots(ctx, snapshotsWhere(e.planned, e.goes)); err != nil {
		return err
	}
	return eachStatistics(e.planned, e.goes, visit)
}

func (e *expiry) Survivors(ctx context.Context, visit table.Visitor) error {
	return e.table.reach(ctx, e.expiring, visit)
}

func (e *expiry) Undo() json.RawMessage {
	return newUndo(e.planned, slices.Sorted(maps.Keys(e.expiring)), e.verdict.expiredRefs)
}

// Commit removes what both the plan and a verdict on fresh metadata give up, so a tag,
// branch or rollback that was made meanwhile keeps its snapshots. It discards no file.
func (e *expiry) Commit(ctx context.Context, _ func(context.Context, table.Reference) error) (int, error) {
	sent := map[int64]bool{}
	var seen *meta.Table
	var gone int
	inDoubt, err := e.table.amend(ctx, e.planned, func(_ context.Context, base *meta.Table) (*meta.Change, error) {
		forget, err := e.narrow(base)
		if err != nil {
			return nil, err
		}
		gone = len(forget.Snapshots)
		for id := range sent {
			if base.Snapshot(id) == nil {
				gone++
			}
		}
		if len(forget.Snapshots) == 0 && len(forget.Refs) == 0 {
			return nil, nil
		}
		maps.Copy(sent, forget.Snapshots)
		// The search for lost refs starts at the last base that had all the snapshots.
		if gone == len(forget.Snapshots) {
			seen = base
		}
		return &meta.Change{Forget: forget}, nil
	})
	switch {
	case inDoubt:
		return 0, fault.Unknownf("the snapshots may or may not have expired, so their files stay: %w", err)
	case err != nil:
		return 0, err
	case len(sent) > 0 && catalog.Rebases(e.table.pointer):
		if err := e.table.rescueRefs(context.WithoutCancel(ctx), seen, sent); err != nil {
			return gone, fmt.Errorf("the snapshots have expired, but their files stay, as a tag or branch may have been made on one at that moment: %w", err)
		}
	}
	return gone, nil
}

func (e *expiry) narrow(base *meta.Table) (*meta.Forget, error) {
	if err := e.table.refuseKept(base); err != nil {
		return nil, err
	}
	fresh, err := judge(base, e.retention, func(name string) bool {
		return slices.Contains(e.verdict.expiredRefs, name) && base.Refs[name].SnapshotID == e.planned.Refs[name].SnapshotID
	})
	if err != nil {
		return nil, err
	}
	forget := &meta.Forget{Snapshots: map[int64]bool{}, Refs: fresh.expiredRefs}
	for id := range e.expiring {
		if base.Snapshot(id) != nil && !fresh.kept[id] {
			forget.Snapshots[id] = true
		}
	}
	return forget, nil
}
