// Package verify detects manifest lists and index manifests that have lost entries.
//
// An Avro file that is cut between two blocks still decodes. Older writers record no size
// for a manifest list, and none does for an index manifest. So these are compared with the
// snapshot's row count and with the snapshot before. Writers have also miscounted, and
// later snapshots inherit that, so a wrong count alone is no damage.
package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/scan/reach"
	"maintd/host/internal/table"
)

// Verifier checks the snapshots of one branch.
type Verifier struct {
	*meta.Branch
	snapshots reach.Memo[int64, *meta.Snapshot]
	sums      reach.Memo[string, rowSum]
	strays    reach.Memo[bool, []strayFile]
	// searchesFolder is for a job that could remove the manifests which an expired snapshot lost.
	searchesFolder bool
}

// New returns a Verifier that does not read the known snapshots again.
func New(b *meta.Branch, known ...*meta.Snapshot) *Verifier {
	v := &Verifier{Branch: b}
	for _, s := range known {
		_, _ = v.snapshots.Get(s.ID, func() (*meta.Snapshot, error) { return s, nil })
	}
	return v
}

// snapshotOrNil returns nil for a snapshot that has expired, or is yet to come.
func (v *Verifier) snapshotOrNil(ctx context.Context, id int64) (*meta.Snapshot, error) {
	if id < 1 {
		return nil, nil
	}
	return v.snapshots.Get(id, func() (*meta.Snapshot, error) {
		s, err := v.ReadSnapshot(ctx, id)
		return s, meta.IgnoreNotFound(err)
	})
}

// Branch checks a branch's head, its tags and some of its snapshots. It passes over a file that is
// missing or cannot be decoded, since a walk finds those and can tell them from an expiry.
func Branch(ctx context.Context, h *reach.BranchRefs, snapshots []*meta.Snapshot, onIncomplete func(*table.Incomplete) error) error {
	head := h.Newest()
	if head == nil || h.InTransition {
		return nil
	}
	v := New(h.Branch, h.Snapshots...)
	v.searchesFolder = true
	checks := []func() error{
		func() error { return v.CheckHeadLists(ctx, head) },
		func() error { return v.CheckIndex(ctx, head, h.Schema, AsHead) },
	}
	others := slices.Clone(snapshots)
	for _, tag := range h.Tags {
		others = append(others, tag.Snapshot)
	}
	judged := map[string]bool{head.IndexManifest: true}
	for _, s := range others {
		if !s.RecordsListSizes() && !s.IsCopyOf(head) {
			checks = append(checks, func() error { return v.checkLists(ctx, s) })
		}
		if !judged[s.IndexManifest] {
			judged[s.IndexManifest] = true
			checks = append(checks, func() error { return v.CheckIndex(ctx, s, h.Schema, asPast) })
		}
	}
	failures, err := parallel.Map(ctx, meta.ParallelReads, checks, func(_ context.Context, check func() error) (failure, _ error) {
		return check(), nil // a failed check does not cancel the others
	})
	if err != nil {
		return err
	}
	for _, err := range failures {
		if found, ok := errors.AsType[*table.Incomplete](err); ok {
			err = onIncomplete(found)
		}
		if err != nil && !meta.IsLoss(err) {
			return err
		}
	}
	return nil
}

// rowSum is the rows of the files that some manifests add, and of those that they delete.
type rowSum struct{ added, deleted int64 }

func (r rowSum) net() int64 { return r.added - r.deleted }

func (v *Verifier) sum(ctx context.Context, manifests []manifest.Meta) (total rowSum, err error) {
	sums := make([]rowSum, len(manifests))
	// Other checks share the result of a read, so one failure must not cancel the rest.
	err = parallel.Range(ctx, meta.ParallelReads, len(manifests), func(_ context.Context, i int) (err error) {
		sums[i], err = v.sums.Get(manifests[i].Name, func() (sum rowSum, _ error) {
			err := v.ReadEntries(ctx, manifests[i], func(entry *manifest.Entry) error {
				if entry.Kind == manifest.Add {
					sum.added += entry.File.Rows
				} else {
					sum.deleted += entry.File.Rows
				}
				return nil
			})
			return sum, err
		})
		return err
	})
	for _, sum := range sums {
		total = rowSum{total.added + sum.added, total.deleted + sum.deleted}
	}
	return total, err
}

// listedRows is the manifests of a snapshot's two lists, and the rows that they come to.
type listedRows struct {
	*meta.Snapshot
	base, delta         []manifest.Meta
	baseRows, deltaRows rowSum
}

func (l *listedRows) rows() int64 { return l.baseRows.net() + l.deltaRows.net() }

// miscount is by how much totalRecordCount exceeds the rows.
func (l *listedRows) miscount() int64 {
	if l.TotalRecordCount == nil {
		return 0
	}
	return *l.TotalRecordCount - l.rows()
}

// deltaAgrees allows for the older writers, which added a deleted file's rows or left them out.
func (l *listedRows) deltaAgrees() bool {
	d := l.deltaRows
	return slices.Contains([]int64{d.net(), d.added + d.deleted, d.added}, l.DeltaRecordCount)
}

func (v *Verifier) readListedRows(ctx context.Context, s *meta.Snapshot) (l *listedRows, err error) {
	l = &listedRows{Snapshot: s}
	if l.base, l.delta, err = v.ReadManifestLists(ctx, s); err != nil {
		return nil, err
	}
	if l.baseRows, err = v.sum(ctx, l.base); err != nil {
		return nil, err
	}
	l.deltaRows, err = v.sum(ctx, l.delta)
	return l, err
}

// listedRowsAt returns nil for a snapshot that is not there, or not all there.
func (v *Verifier) listedRowsAt(ctx context.Context, id int64) (*listedRows, error) {
	s, err := v.snapshotOrNil(ctx, id)
	if s == nil {
		return nil, err
	}
	l, err := v.readListedRows(ctx, s)
	if meta.IsLoss(err) {
		return nil, nil
	}
	return l, err
}

// CheckHeadLists checks a head's manifest lists, and those from which it has inherited a wrong
// count.
func (v *Verifier) CheckHeadLists(ctx context.Context, head *meta.Snapshot) error {
	own, err := v.readListedRows(ctx, head)
	if err != nil {
		return err
	}
	if err := v.checkListing(ctx, own); err != nil || own.miscount() == 0 {
		return err
	}
	ids, err := v.SnapshotIDs(ctx)
	if err != nil || len(ids) == 0 {
		return err
	}
	oldest, err := v.listedRowsAt(ctx, ids[0])
	if err != nil {
		return err
	}
	if oldest != nil && oldest.miscount() == own.miscount() { // it is older than the history
		if !v.searchesFolder || oldest.ID == own.ID {
			return nil
		}
		return v.checkListing(ctx, oldest)
	}
	for l := own; !l.AcceptsLoss(); {
		l, err = v.listedRowsAt(ctx, l.ID-1)
		if l == nil || l.miscount() == 0 {
			return err
		}
		if err := v.checkListing(ctx, l); err != nil {
			return err
		}
	}
	return nil
}

func (v *Verifier) checkLists(ctx context.Context, s *meta.Snapshot) error {
	own, err := v.readListedRows(ctx, s)
	if err != nil {
		return err
	}
	return v.checkListing(ctx, own)
}

// checkListing returns a *table.Incomplete if one of a snapshot's lists has lost manifests.
func (v *Verifier) checkListing(ctx context.Context, own *listedRows) error {
	// A repair replaces the lists, as an overwrite.
	if own.AcceptsLoss() || own.miscount() == 0 && (own.RecordsListSizes() || own.CommitKind == meta.KindOverwrite) {
		return nil
	}
	if own.miscount() != 0 && !own.deltaAgrees() && own.DeltaManifestListSize == nil {
		return v.incomplete(own.DeltaManifestList, "snapshot %d records a change of %d rows, but the list comes to %d",
			own.ID, own.DeltaRecordCount, own.deltaRows.net())
	}
	parent, err := v.listedRowsAt(ctx, own.ID-1)
	switch {
	case err != nil:
		return err
	case parent == nil:
		return v.checkWithoutParent(ctx, own)
	case own.miscount() == 0 && isCutFrom(own.base, slices.Concat(parent.base, parent.delta)),
		own.miscount() != 0 && own.miscount() != parent.miscount() && own.baseRows.net() != parent.rows():
		return v.incomplete(own.BaseManifestList, "it has %d files of %d rows, but the parent of snapshot %d has %d of %d",
			meta.NetFiles(own.base), own.baseRows.net(), own.ID, meta.NetFiles(parent.base)+meta.NetFiles(parent.delta), parent.rows())
	default:
		return nil
	}
}

// isCutFrom finds the loss of manifests that change no row count, as a compaction's do not.
func isCutFrom(list, whole []manifest.Meta) bool {
	sameName := func(a, b manifest.Meta) bool { return a.Name == b.Name }
	return len(list) < len(whole) && slices.EqualFunc(list, whole[:len(list)], sameName) && meta.NetFiles(list) != meta.NetFiles(whole)
}

// checkWithoutParent compares the snapshot with its child's base. The child may have inherited the
// loss, so it also searches the folder for unlisted manifests.
func (v *Verifier) checkWithoutParent(ctx context.Context, own *listedRows) error {
	if own.miscount() == 0 {
		return nil
	}
	const counts = "snapshot %d counts %d rows, but its lists come to %d"
	child, err := v.listedRowsAt(ctx, own.ID+1)
	if err != nil {
		return err
	}
	if child != nil && child.baseRows.net() != own.rows() && !own.RecordsListSizes() {
		return v.incomplete(own.BaseManifestList, counts+", and it had %d when the next was committed", own.ID,
			*own.TotalRecordCount, own.rows(), child.baseRows.net())
	}
	if !v.searchesFolder && (child != nil || own.RecordsListSizes()) {
		return nil
	}
	unlisted, err := v.unlistedManifests(ctx)
	if err != nil || !table.SomeAddUpTo(unlisted, table.ManifestTotals{Rows: own.miscount()}) {
		return err
	}
	return v.incomplete(own.BaseManifestList, counts+", and manifests that nothing lists hold just the difference", own.ID,
		*own.TotalRecordCount, own.rows())
}

func (v *Verifier) incomplete(name, format string, args ...any) error {
	return &table.Incomplete{Location: v.ManifestLocation(name), Detail: fmt.Sprintf(format, args...)}
}
