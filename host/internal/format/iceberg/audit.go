package iceberg

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// totalKeys are the totals of a snapshot's summary, in the order of contents.totals.
var totalKeys = [...]string{"total-data-files", "total-records", "total-files-size", "total-delete-files", "total-position-deletes", "total-equality-deletes"}

// contents is what an audit keeps of a manifest that a branch's head or a tag lists.
type contents struct {
	totals     [len(totalKeys)]int64
	identities []uint64 // hashed
	isRead     bool
}

func (c *contents) add(n manifest.Named) {
	amounts := [...]int64{0, 0, n.SummaryBytes, 1, 0, 0}
	switch n.Content {
	case manifest.Data:
		amounts = [...]int64{1, n.Rows, n.Size, 0, 0, 0}
	case manifest.PositionDeletes:
		amounts[4] = n.Rows
	default:
		amounts[5] = n.Rows
	}
	for i, amount := range amounts {
		c.totals[i] += amount
	}
	c.identities = append(c.identities, xxh3.HashString(identity(n)))
}

// identity is what a snapshot may have only once. Vectors share their Puffin files, but no
// two may have the same data file.
func identity(n manifest.Named) string {
	if n.VectorOf != "" {
		return "a deletion vector of " + n.VectorOf
	}
	return n.Location
}

// audit looks for the files of all snapshots. Duplicates and totals are judged only where
// a ref points: snapshots inherit such faults, and past ones cannot be mended.
type audit struct {
	table    *handle
	report   func(table.Damage)
	heads    map[int64][]*walked
	contents map[*walked]*contents
	reported map[string]bool // identities
}

func (h *handle) Audit(ctx context.Context, visit func(table.Audited) error, report func(table.Damage)) error {
	current, err := h.loadPlain(ctx)
	if err != nil {
		return err
	}
	visitPlain := func(file table.Reference) error { return visit(table.Audited{Reference: file, Rows: table.Unknown}) }
	if err := eachStatistics(current, func(id int64) bool { return current.Snapshot(id) != nil }, visitPlain); err != nil {
		return err
	}
	a := &audit{table: h, report: report, heads: map[int64][]*walked{}, contents: map[*walked]*contents{}, reported: map[string]bool{}}
	for _, ref := range current.Refs {
		a.heads[ref.SnapshotID] = nil
	}

	w, verifier := h.newWalk().visiting(visitPlain), h.newVerifier(current)
	visitList, visitManifest := w.onList, w.onManifest
	w.onFailure = a.judgeFailure
	w.onList = func(s *meta.Snapshot, manifests []*walked) error {
		if _, isHead := a.heads[s.ID]; isHead {
			a.heads[s.ID] = manifests
			for _, m := range manifests {
				a.contents[m] = &contents{}
			}
		}
		files := make([]*manifest.File, len(manifests))
		for i, m := range manifests {
			files[i] = m.File
		}
		verifier.trustList(s, files)
		return visitList(s, manifests)
	}
	w.onEntry = func(m *walked, n manifest.Named) error {
		if c := a.contents[m]; c != nil {
			c.add(n)
		}
		return visit(table.Audited{Reference: referenceTo(n), Parquet: strings.EqualFold(n.Format, "parquet"), Rows: max(n.Rows, table.Unknown)})
	}
	w.onManifest = func(m *walked) error {
		if c := a.contents[m]; c != nil {
			c.isRead = true
		}
		return visitManifest(m)
	}
	if err := w.snapshots(ctx, current.Snapshots); err != nil {
		return err
	}

	for _, id := range slices.Sorted(maps.Keys(a.heads)) {
		if a.heads[id] == nil { // its list is lost
			continue
		}
		a.checkTotals(current, current.Snapshot(id))
		if err := a.checkDuplicates(ctx, id); err != nil {
			return err
		}
	}
	return a.checkComplete(ctx, current, verifier)
}

// checkComplete finds the manifest lists that have lost manifests.
func (a *audit) checkComplete(ctx context.Context, t *meta.Table, v *verifier) error {
	for _, s := range t.Snapshots {
		err := v.snapshot(ctx, s)
		if incomplete, ok := errors.AsType[*table.Incomplete](err); ok {
			a.report(incomplete.Damage())
		} else if err != nil && !isLoss(err) { // the walk has reported a loss
			return err
		}
	}
	return nil
}

func (a *audit) judgeFailure(ctx context.Context, owner *meta.Snapshot, location string, cause error) error {
	switch err := a.table.confirmLoss(ctx, owner, cause); {
	case errors.Is(err, errExpired):
	case err != nil:
		return err
	case errors.Is(cause, store.ErrNotFound):
		a.report(table.Damage{Code: "missing_file", Location: location, Detail: fmt.Sprintf("snapshot %d needs it to list its files", owner.ID)})
	default:
		a.report(table.Damage{Code: "unreadable_file", Location: location, Detail: strings.TrimPrefix(cause.Error(), location+": ")})
	}
	return nil
}

func (a *audit) checkTotals(t *meta.Table, s *meta.Snapshot) {
	var sums [len(totalKeys)]int64
	for _, m := range a.heads[s.ID] {
		if !a.contents[m].isRead {
			return
		}
		for i, amount := range a.contents[m].totals {
			sums[i] += amount
		}
	}
	var wrong []string
	for i, key := range totalKeys {
		if stated := total(s, key); stated != table.Unknown && stated != sums[i] {
			wrong = append(wrong, fmt.Sprintf("%s is %d, but its manifests add up to %d", key, stated, sums[i]))
		}
	}
	if len(wrong) > 0 {
		a.report(table.Damage{Code: "wrong_totals", Location: t.File, Detail: fmt.Sprintf("in snapshot %d, %s", s.ID, strings.Join(wrong, "; "))})
	}
}

// checkDuplicates finds equal hashes, and then reads their manifests again for the names.
func (a *audit) checkDuplicates(ctx context.Context, id int64) error {
	var all []uint64
	for _, m := range a.heads[id] {
		all = append(all, a.contents[m].identities...)
	}
	slices.Sort(all)
	suspects := map[uint64]bool{}
	for i := 1; i < len(all); i++ {
		if all[i] == all[i-1] {
			suspects[all[i]] = true
		}
	}
	if len(suspects) == 0 {
		return nil
	}
	w, met := a.table.newWalk(), map[string]bool{}
	w.onFailure = a.table.passOverLoss
	w.onEntry = func(_ *walked, n manifest.Named) error {
		name := identity(n)
		if !suspects[xxh3.HashString(name)] {
			return nil
		}
		if met[name] && !a.reported[name] {
			a.reported[name] = true
			a.report(table.Damage{Code: "duplicate_entry", Location: n.Location, Detail: fmt.Sprintf("snapshot %d lists %s more than once", id, name)})
		}
		met[name] = true
		return nil
	}
	return w.manifests(ctx, slices.DeleteFunc(slices.Clone(a.heads[id]), func(m *walked) bool {
		return !slices.ContainsFunc(a.contents[m].identities, func(hash uint64) bool { return suspects[hash] })
	}))
}
