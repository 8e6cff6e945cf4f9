package paimon

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

func (t *paimonTable) Audit(ctx context.Context, visit func(table.Audited) error, report func(table.Damage)) error {
	var mu sync.Mutex
	unreadable := map[string]*damagedError{} // an inventory can read a file again
	all, err := t.inventory(ctx, func(damage *damagedError) error {
		mu.Lock()
		defer mu.Unlock()
		unreadable[damage.location] = damage
		return nil
	})
	if err != nil {
		return err
	}
	for _, location := range slices.Sorted(maps.Keys(unreadable)) {
		report(table.Damage{Code: "unreadable_file", Location: location, Detail: unreadable[location].cause.Error()})
	}
	var gaps []gap
	w := &walk{table: t, roots: rootsOf(all), certainOnly: true}
	w.visit = func(file reached) error {
		if file.need != required {
			return nil
		}
		return visit(file.Audited)
	}
	w.onGap = func(g gap) error {
		gaps = append(gaps, g)
		return nil
	}
	if err := w.run(ctx); err != nil {
		return err
	}
	if err := t.reportGaps(ctx, gaps, report); err != nil {
		return err
	}
	for _, h := range all {
		h.auditIDs(report)
		if err := h.auditHead(ctx, gaps, report); err != nil {
			return err
		}
		if err := h.auditBypass(ctx, report); err != nil {
			return err
		}
		err := h.verify(ctx, h.snapshots, func(found *table.Incomplete) error {
			report(found.Damage())
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// auditBypass finds a snapshot file beyond the catalog's head, over which every commit fails.
// A catalog that writes the file before its own record is given a moment to catch up.
func (h *holdings) auditBypass(ctx context.Context, report func(table.Damage)) error {
	if h.head == nil || len(h.snapshots) == 0 {
		return nil
	}
	newest, head := h.snapshots[len(h.snapshots)-1], h.head
	for attempt := range h.attempts(ctx, expiryWaits+1, 2) {
		if attempt.Number > 1 {
			var err error
			if head, err = h.latest(ctx); err != nil {
				return err
			}
		}
		if head == nil || head.ID >= newest.ID {
			return nil
		}
		if unchanged, err := h.stillStands(ctx, newest); !unchanged {
			return err
		}
		if attempt.Last {
			report(table.Damage{
				Code: "bypassed_catalog", Location: h.snapshotLocation(newest.ID),
				Detail: fmt.Sprintf("the catalog's head is snapshot %d; drop the table, which keeps its files, and register its folder again", head.ID),
			})
			return nil
		}
	}
	return context.Cause(ctx)
}

// reportGaps passes over those whose roots have all expired meanwhile.
func (t *paimonTable) reportGaps(ctx context.Context, gaps []gap, report func(table.Damage)) error {
	affected := map[*root]bool{}
	var roots []*root
	for _, g := range gaps {
		for _, r := range g.roots {
			if !affected[r] {
				affected[r], roots = true, append(roots, r)
			}
		}
	}
	if len(roots) == 0 {
		return nil
	}
	standing, err := t.standing(ctx, roots)
	if err != nil {
		return err
	}
	clear(affected)
	for _, r := range standing {
		affected[r] = true
	}
	for _, g := range gaps {
		if i := slices.IndexFunc(g.roots, func(r *root) bool { return affected[r] }); i >= 0 {
			report(g.damage(g.roots[i]))
		}
	}
	return nil
}

func (g gap) damage(of *root) table.Damage {
	damage := table.Damage{Code: "missing_file", Location: g.Location, Detail: fmt.Sprintf("a %s of %s", g.Kind, of.describe())}
	if damaged, ok := errors.AsType[*damagedError](g.cause); ok {
		damage.Code, damage.Detail = "unreadable_file", damage.Detail+": "+damaged.cause.Error()
	}
	if _, ok := errors.AsType[*sizeError](g.cause); ok {
		damage.Code = "wrong_size"
	}
	return damage
}

// auditIDs finds a hole among the snapshots, at which a streaming reader would wait for ever.
func (h *holdings) auditIDs(report func(table.Damage)) {
	var previous int64
	for i, entry := range h.listedSnapshots {
		id, _ := parseID(entry.Name[len(snapshotPrefix):])
		if i > 0 && id != previous+1 {
			report(table.Damage{Code: "missing_file", Location: h.snapshotLocation(previous + 1), Detail: fmt.Sprintf("the snapshots go from %d to %d", previous, id)})
		}
		previous = id
	}
}

// newest is the branch's head, or nil.
func (h *holdings) newest() *snapshot {
	if h.head != nil || len(h.snapshots) == 0 {
		return h.head
	}
	return h.snapshots[len(h.snapshots)-1]
}

// liveTotals is what a snapshot's live entries add up to.
type liveTotals struct {
	table.Amount
	rows int64
}

func (t *liveTotals) add(entry *manifest.Entry) {
	t.Amount, t.rows = t.Plus(signedAmount(entry)), t.rows+entry.File.Rows
}

// auditHead folds the snapshot whose entries and totals every later one inherits.
func (h *holdings) auditHead(ctx context.Context, gaps []gap, report func(table.Damage)) error {
	head := h.newest()
	if head == nil || slices.ContainsFunc(gaps, func(g gap) bool {
		return g.Kind != fileIndexManifest && slices.ContainsFunc(g.roots, func(r *root) bool { return r.isCopyOf(head) })
	}) {
		return nil
	}
	var totals liveTotals
	var repeated []*manifest.Entry
	seen := map[xxh3.Uint128]bool{}
	manifests, err := h.manifests(ctx, head)
	if err == nil {
		_, err = foldLive(ctx, h.readEntries, manifests, func(_ int, entry *manifest.Entry, live bool) {
			if !live {
				return
			}
			key := xxh3.Hash128(fmt.Appendf(nil, "%s/%d/%s", entry.Partition, entry.Bucket, entry.File.Name))
			if totals.add(entry); seen[key] {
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
	locator := newLocator(h.paimonTable)
	for _, entry := range repeated {
		place, err := locator.ofEntry(ctx, h, entry)
		if err != nil {
			return err
		}
		report(table.Damage{Code: "duplicate_entry", Location: place.location, Detail: "it is live twice in " + h.snapshotLocation(head.ID)})
	}
	check := func(key string, recorded *int64, found int64) {
		if recorded != nil && *recorded != found {
			report(table.Damage{Code: "wrong_totals", Location: h.snapshotLocation(head.ID), Detail: fmt.Sprintf("%s is %d, but the live files come to %d", key, *recorded, found)})
		}
	}
	check("totalRecordCount", head.TotalRecordCount, totals.rows)
	check("numFiles", head.NumFiles, totals.Files)
	check("totalFileSizeInBytes", head.TotalFileSizeInBytes, totals.Bytes)
	return nil
}
