package cleanup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// manifestContents is what an audit keeps of a manifest that a branch's head or a tag lists.
type manifestContents struct {
	totals     manifest.Totals
	identities []uint64 // hashed
	isRead     bool
}

func (c *manifestContents) add(n manifest.Reference) {
	c.totals.AddFile(n.Content, n.Rows, n.SummaryBytes)
	c.identities = append(c.identities, xxh3.HashString(identity(n)))
}

// identity is the name that must be unique within a snapshot. Vectors share their Puffin files, but no
// two may have the same data file.
func identity(n manifest.Reference) string {
	if n.VectorOf != "" {
		return "a deletion vector of " + n.VectorOf
	}
	return n.Location
}

// audit looks for the files of all snapshots. It checks for duplicates and wrong totals only where a
// ref points: snapshots inherit such faults, and past ones cannot be mended.
type audit struct {
	*Cleaner
	report   func(table.Damage)
	heads    map[int64][]*scan.WalkedManifest
	contents map[*scan.WalkedManifest]*manifestContents
	reported map[string]bool // identities
}

// Audit implements table.Checkable.
func (cl *Cleaner) Audit(ctx context.Context, visit func(table.Audited) error, report func(table.Damage)) error {
	current, err := cl.loadUnencrypted(ctx)
	if err != nil {
		return err
	}
	visitPlain := func(file table.Reference) error { return visit(table.Audited{Reference: file, Rows: table.Unknown}) }
	if err := scan.EachStatistics(current, func(id int64) bool { return current.Snapshot(id) != nil }, visitPlain); err != nil {
		return err
	}
	a := &audit{
		Cleaner: cl, report: report, heads: map[int64][]*scan.WalkedManifest{},
		contents: map[*scan.WalkedManifest]*manifestContents{}, reported: map[string]bool{},
	}
	for _, ref := range current.Refs {
		a.heads[ref.SnapshotID] = nil
	}

	w, verifier := cl.scanner.NewWalk().WithVisitor(visitPlain), cl.scanner.NewVerifier(current)
	visitList, visitManifest := w.OnList, w.OnManifest
	w.OnFailure = a.reportFailure
	w.OnList = func(s *meta.Snapshot, manifests []*scan.WalkedManifest) error {
		if _, isHead := a.heads[s.ID]; isHead {
			a.heads[s.ID] = manifests
			for _, m := range manifests {
				a.contents[m] = &manifestContents{}
			}
		}
		files := make([]*manifest.File, len(manifests))
		for i, m := range manifests {
			files[i] = m.File
		}
		verifier.TrustList(s, files)
		return visitList(s, manifests)
	}
	w.OnEntry = func(m *scan.WalkedManifest, n manifest.Reference) error {
		if c := a.contents[m]; c != nil {
			c.add(n)
		}
		return visit(table.Audited{
			Reference: scan.ReferenceTo(n), Parquet: strings.EqualFold(n.Format, "parquet"), Rows: max(n.Rows, table.Unknown),
		})
	}
	w.OnManifest = func(m *scan.WalkedManifest) error {
		if c := a.contents[m]; c != nil {
			c.isRead = true
		}
		return visitManifest(m)
	}
	if err := w.Snapshots(ctx, current.Snapshots); err != nil {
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
	if err := cl.reportOverlaps(ctx, current, report); err != nil {
		return err
	}
	return a.checkComplete(ctx, current, verifier)
}

// checkComplete finds the manifest lists that have lost manifests.
func (a *audit) checkComplete(ctx context.Context, t *meta.Table, v *scan.Verifier) error {
	for _, s := range t.Snapshots {
		err := v.VerifySnapshot(ctx, s)
		if incomplete, ok := errors.AsType[*table.Incomplete](err); ok {
			a.report(incomplete.Damage())
		} else if err != nil && !manifest.IsLoss(err) { // the walk has reported a loss
			return err
		}
	}
	return nil
}

func (a *audit) reportFailure(ctx context.Context, owner *meta.Snapshot, location string, cause error) error {
	switch err := a.scanner.ConfirmLoss(ctx, owner, cause); {
	case errors.Is(err, scan.ErrExpired):
	case err != nil:
		return err
	case errors.Is(cause, store.ErrNotFound):
		a.report(table.Damage{
			Code: "missing_file", Location: location, Detail: fmt.Sprintf("snapshot %d needs it to list its files", owner.ID),
		})
	default:
		a.report(table.Damage{Code: "unreadable_file", Location: location, Detail: strings.TrimPrefix(cause.Error(), location+": ")})
	}
	return nil
}

func (a *audit) checkTotals(t *meta.Table, s *meta.Snapshot) {
	var sums manifest.Totals
	for _, m := range a.heads[s.ID] {
		if !a.contents[m].isRead {
			return
		}
		sums.Add(a.contents[m].totals)
	}
	var wrong []string
	for i, key := range manifest.TotalKeys {
		if stated := s.Total(key); stated != table.Unknown && sums[i] != table.Unknown && stated != sums[i] {
			wrong = append(wrong, fmt.Sprintf("%s is %d, but its manifests add up to %d", key, stated, sums[i]))
		}
	}
	if len(wrong) > 0 {
		a.report(table.Damage{
			Code: "wrong_totals", Location: t.File, Detail: fmt.Sprintf("in snapshot %d, %s", s.ID, strings.Join(wrong, "; ")),
		})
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
	w, met := a.scanner.NewWalk(), map[string]bool{}
	w.OnFailure = a.scanner.IgnoreLoss
	w.OnEntry = func(_ *scan.WalkedManifest, n manifest.Reference) error {
		name := identity(n)
		if !suspects[xxh3.HashString(name)] {
			return nil
		}
		if met[name] && !a.reported[name] {
			a.reported[name] = true
			a.report(table.Damage{
				Code: "duplicate_entry", Location: n.Location, Detail: fmt.Sprintf("snapshot %d lists %s more than once", id, name),
			})
		}
		met[name] = true
		return nil
	}
	return w.Manifests(ctx, slices.DeleteFunc(slices.Clone(a.heads[id]), func(m *scan.WalkedManifest) bool {
		return !slices.ContainsFunc(a.contents[m].identities, func(hash uint64) bool { return suspects[hash] })
	}))
}

// Verify implements table.Cleanable.
func (cl *Cleaner) Verify(ctx context.Context, expiring []table.ExpiringSnapshot) error {
	current, err := cl.loadUnencrypted(ctx)
	if err != nil {
		return err
	}
	// The cache must not vouch for a list that has been cut. An expiry's plan has just listed the folders.
	if len(expiring) == 0 {
		if _, err := cl.listMetadata(ctx, current); err != nil {
			return err
		}
	}
	v := cl.scanner.NewVerifier(current)
	for _, ref := range current.Refs {
		head := current.Snapshot(ref.SnapshotID)
		if err := cl.explainFailure(ctx, head, v.VerifyHistoryExactly(ctx, head)); err != nil {
			return err
		}
	}
	goes := map[int64]bool{}
	for _, s := range expiring {
		goes[s.ID] = true
	}
	// Of the files that an expiry frees, a snapshot can have only those that its parent has.
	atStake := current.SnapshotsWhere(func(id int64) bool {
		parent := current.Parent(current.Snapshot(id))
		return !goes[id] && (len(expiring) == 0 || parent == nil || goes[parent.ID])
	})

	return parallel.Each(ctx, scan.ParallelReads, atStake, func(ctx context.Context, s *meta.Snapshot) error {
		return cl.explainFailure(ctx, s, v.VerifySnapshot(ctx, s))
	})
}

func (cl *Cleaner) explainFailure(ctx context.Context, s *meta.Snapshot, err error) error {
	if _, isIncomplete := errors.AsType[*table.Incomplete](err); err == nil || isIncomplete {
		return err
	}
	return cl.scanner.ExplainLoss(ctx, s, "", err)
}
