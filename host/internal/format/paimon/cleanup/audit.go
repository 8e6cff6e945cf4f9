package cleanup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/scan/reach"
	"maintd/host/internal/format/paimon/scan/verify"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

func (c Cleaner) Audit(ctx context.Context, visit func(table.Audited) error, report func(table.Damage)) error {
	var mu sync.Mutex
	unreadable := map[string]*meta.DamagedError{} // an inventory can read a file again
	all, err := reach.Inventory(ctx, c.Table, func(damage *meta.DamagedError) error {
		mu.Lock()
		defer mu.Unlock()
		unreadable[damage.Location] = damage
		return nil
	})
	if err != nil {
		return err
	}
	for _, location := range slices.Sorted(maps.Keys(unreadable)) {
		report(table.Damage{Code: "unreadable_file", Location: location, Detail: unreadable[location].Cause.Error()})
	}
	var gaps []reach.Gap
	w := &reach.Walk{Table: c.Table, Roots: reach.RootsOf(all), CertainOnly: true}
	w.Visit = func(file reach.Reached) error {
		if file.Need != reach.Required {
			return nil
		}
		return visit(file.Audited)
	}
	w.OnGap = func(g reach.Gap) error {
		gaps = append(gaps, g)
		return nil
	}
	if err := w.Run(ctx); err != nil {
		return err
	}
	if err := reportGaps(ctx, c.Table, gaps, report); err != nil {
		return err
	}
	for _, h := range all {
		auditIDs(h, report)
		if err := auditHead(ctx, h, gaps, report); err != nil {
			return err
		}
		if err := auditStatistics(ctx, h, report); err != nil {
			return err
		}
		if err := auditBypass(ctx, h, report); err != nil {
			return err
		}
		err := verify.Branch(ctx, h, h.Snapshots, func(found *table.Incomplete) error {
			report(found.Damage())
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// auditStatistics reads the head's statistics, as every Java commit does. No size is recorded for them.
func auditStatistics(ctx context.Context, h *reach.BranchRefs, report func(table.Damage)) error {
	head := h.Newest()
	if head == nil || !meta.IsPlainName(head.Statistics) {
		return nil
	}
	_, err := h.ReadStatistics(ctx, head)
	if damaged, ok := errors.AsType[*meta.DamagedError](err); ok {
		report(table.Damage{Code: "unreadable_file", Location: damaged.Location, Detail: damaged.Cause.Error()})
		return nil
	}
	return meta.IgnoreNotFound(err) // the walk has visited it
}

// auditBypass finds a snapshot file beyond the catalog's head, over which every commit fails.
// A catalog that writes the file before its own record is given a moment to catch up.
func auditBypass(ctx context.Context, h *reach.BranchRefs, report func(table.Damage)) error {
	if h.Head == nil || len(h.Snapshots) == 0 {
		return nil
	}
	newest, head := h.Snapshots[len(h.Snapshots)-1], h.Head
	for attempt := range h.Attempts(ctx, reach.ExpiryWaits+1, 2) {
		if attempt.Number > 1 {
			var err error
			if head, err = h.Latest(ctx); err != nil {
				return err
			}
		}
		if head == nil || head.ID >= newest.ID {
			return nil
		}
		if unchanged, err := h.IsUnchanged(ctx, newest); !unchanged {
			return err
		}
		if attempt.Last {
			report(table.Damage{
				Code: "bypassed_catalog", Location: h.SnapshotLocation(newest.ID),
				Detail: fmt.Sprintf("the catalog's head is snapshot %d; drop the table, which keeps its files, and register its folder again", head.ID),
			})
			return nil
		}
	}
	return context.Cause(ctx)
}

// reportGaps leaves out the gaps whose roots have all expired meanwhile.
func reportGaps(ctx context.Context, t *meta.Table, gaps []reach.Gap, report func(table.Damage)) error {
	affected := map[*reach.Root]bool{}
	var roots []*reach.Root
	for _, g := range gaps {
		for _, r := range g.Roots {
			if !affected[r] {
				affected[r], roots = true, append(roots, r)
			}
		}
	}
	if len(roots) == 0 {
		return nil
	}
	stored, err := reach.StoredRoots(ctx, t, roots)
	if err != nil {
		return err
	}
	clear(affected)
	for _, r := range stored {
		affected[r] = true
	}
	for _, g := range gaps {
		if i := slices.IndexFunc(g.Roots, func(r *reach.Root) bool { return affected[r] }); i >= 0 {
			report(damage(g, g.Roots[i]))
		}
	}
	return nil
}

func damage(g reach.Gap, of *reach.Root) table.Damage {
	damage := table.Damage{Code: "missing_file", Location: g.Location, Detail: fmt.Sprintf("a %s of %s", g.Kind, of.Describe())}
	if damaged, ok := errors.AsType[*meta.DamagedError](g.Cause); ok {
		damage.Code, damage.Detail = "unreadable_file", damage.Detail+": "+damaged.Cause.Error()
	}
	if _, ok := errors.AsType[*reach.SizeError](g.Cause); ok {
		damage.Code = "wrong_size"
	}
	return damage
}

// auditIDs finds a hole among the snapshots, at which a streaming reader would wait for ever.
func auditIDs(h *reach.BranchRefs, report func(table.Damage)) {
	var previous int64
	for i, entry := range h.ListedSnapshots {
		id, _ := meta.ParseID(entry.Name[len(meta.SnapshotPrefix):])
		if i > 0 && id != previous+1 {
			report(table.Damage{
				Code: "missing_file", Location: h.SnapshotLocation(previous + 1),
				Detail: fmt.Sprintf("the snapshots go from %d to %d", previous, id),
			})
		}
		previous = id
	}
}

// liveTotals is what a snapshot's live entries add up to.
type liveTotals struct {
	table.Amount
	rows int64
}

func (t *liveTotals) add(entry *manifest.Entry) {
	t.Amount, t.rows = t.Plus(meta.SignedAmount(entry)), t.rows+entry.File.Rows
}

// auditHead folds the snapshot whose entries and totals every later one inherits.
func auditHead(ctx context.Context, h *reach.BranchRefs, gaps []reach.Gap, report func(table.Damage)) error {
	head := h.Newest()
	if head == nil || slices.ContainsFunc(gaps, func(g reach.Gap) bool {
		return g.Kind != meta.FileIndexManifest && slices.ContainsFunc(g.Roots, func(r *reach.Root) bool { return r.IsCopyOf(head) })
	}) {
		return nil
	}
	var totals liveTotals
	var repeated []*manifest.Entry
	seen := map[xxh3.Uint128]bool{}
	manifests, err := h.ReadManifests(ctx, head)
	if err == nil {
		err = h.EachLive(ctx, manifests, func(entry *manifest.Entry) {
			key := xxh3.Hash128(fmt.Appendf(nil, "%s/%d/%s", entry.Partition, entry.Bucket, entry.File.Name))
			totals.add(entry)
			if seen[key] {
				repeated = append(repeated, entry)
			}
			seen[key] = true
		})
	}
	if errors.Is(err, store.ErrNotFound) {
		return nil // it has expired since the walk
	} else if err != nil {
		return err
	}
	locator := reach.NewLocator(h.Table)
	for _, entry := range repeated {
		place, err := locator.LocateEntry(ctx, h, entry)
		if err != nil {
			return err
		}
		report(table.Damage{
			Code: "duplicate_entry", Location: place.Location, Detail: "it is live twice in " + h.SnapshotLocation(head.ID),
		})
	}
	check := func(key string, recorded *int64, found int64) {
		if recorded != nil && *recorded != found {
			report(table.Damage{
				Code: "wrong_totals", Location: h.SnapshotLocation(head.ID),
				Detail: fmt.Sprintf("%s is %d, but the live files come to %d", key, *recorded, found),
			})
		}
	}
	check("totalRecordCount", head.TotalRecordCount, totals.rows)
	check("numFiles", head.NumFiles, totals.Files)
	check("totalFileSizeInBytes", head.TotalFileSizeInBytes, totals.Bytes)
	return nil
}
