package paimon

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/parallel"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// An Avro file that is cut between two blocks still decodes. Older writers record no size
// for a manifest list, and none does for an index manifest. So these are compared with the
// snapshot's row count and with the snapshot before. Writers have also miscounted, and
// later snapshots inherit that, so a wrong count alone is no damage.

// acceptedProperty marks a snapshot that takes the table as it read then. What was lost
// before it is not looked for again.
const acceptedProperty = "maintd.accepted-loss"

func (s *snapshot) acceptsLoss() bool {
	return s.CommitKind == kindOverwrite && s.Properties[acceptedProperty] != ""
}

func (s *snapshot) recordsListSizes() bool {
	return s.BaseManifestListSize != nil && s.DeltaManifestListSize != nil
}

// verifier judges the snapshots of one branch.
type verifier struct {
	*branch
	snapshots memo[int64, *snapshot]
	sums      memo[string, rowSum]
	strays    memo[bool, []strayFile]
	// searchesFolder is for a job that could remove the manifests which an expired snapshot lost.
	searchesFolder bool
}

func (b *branch) newVerifier(known ...*snapshot) *verifier {
	v := &verifier{branch: b}
	for _, s := range known {
		_, _ = v.snapshots.get(s.ID, func() (*snapshot, error) { return s, nil })
	}
	return v
}

// at returns nil for a snapshot that has expired, or is yet to come.
func (v *verifier) at(ctx context.Context, id int64) (*snapshot, error) {
	if id < 1 {
		return nil, nil
	}
	return v.snapshots.get(id, func() (*snapshot, error) {
		s, err := v.snapshot(ctx, id)
		return s, ignoreNotFound(err)
	})
}

// verify is for a job that applies the scan's deletes.
func (s *scan) verify(ctx context.Context) error {
	if s.snapshot == nil {
		return nil
	}
	v := s.branch.newVerifier()
	if total := s.snapshot.TotalRecordCount; !s.snapshot.recordsListSizes() || total == nil || *total != s.liveRows {
		if err := v.headLists(ctx, s.snapshot); err != nil {
			return err
		}
	}
	return v.index(ctx, s.snapshot, s.schemas.current, asHead)
}

func (t *paimonTable) Verify(ctx context.Context, expiring []table.ExpiringSnapshot) error {
	all, err := t.inventory(ctx, failOnDamage)
	if err != nil {
		return err
	}
	for _, h := range all {
		var firstRetained int64
		for _, s := range expiring {
			if s.Branch == h.name() {
				firstRetained = max(firstRetained, s.ID+1)
			}
		}
		atStake := h.snapshots[countBefore(h.snapshots, firstRetained):]
		if len(expiring) > 0 {
			// Of the files that an expiry frees, a snapshot can have only those that its parent has.
			atStake = atStake[:min(len(atStake), 1)]
		}
		if err := h.verify(ctx, atStake, func(found *table.Incomplete) error { return found }); err != nil {
			return err
		}
	}
	return nil
}

// verify judges the head, the tags and some snapshots. It passes over a file that is
// missing or cannot be decoded, since a walk finds those and can tell them from an expiry.
func (h *holdings) verify(ctx context.Context, snapshots []*snapshot, onIncomplete func(*table.Incomplete) error) error {
	head := h.newest()
	if head == nil || h.unsettled {
		return nil
	}
	v := h.newVerifier(h.snapshots...)
	v.searchesFolder = true
	checks := []func() error{
		func() error { return v.headLists(ctx, head) },
		func() error { return v.index(ctx, head, h.current, asHead) },
	}
	others := slices.Clone(snapshots)
	for _, tag := range h.tags {
		others = append(others, tag.snapshot)
	}
	judged := map[string]bool{head.IndexManifest: true}
	for _, s := range others {
		if !s.recordsListSizes() && !s.isCopyOf(head) {
			checks = append(checks, func() error { return v.lists(ctx, s) })
		}
		if !judged[s.IndexManifest] {
			judged[s.IndexManifest] = true
			checks = append(checks, func() error { return v.index(ctx, s, h.current, asPast) })
		}
	}
	failures, err := parallel.Map(ctx, parallelReads, checks, func(_ context.Context, check func() error) (failure, _ error) {
		return check(), nil // a failed check does not cancel the others
	})
	if err != nil {
		return err
	}
	for _, err := range failures {
		if found, ok := errors.AsType[*table.Incomplete](err); ok {
			err = onIncomplete(found)
		}
		if err != nil && !isLoss(err) {
			return err
		}
	}
	return nil
}

// isLoss tells a file that is missing or damaged from storage that fails.
func isLoss(err error) bool {
	_, damaged := errors.AsType[*damagedError](err)
	return (damaged || errors.Is(err, store.ErrNotFound)) && fault.ClassOf(err) != fault.Conflict
}

// rowSum is the rows of the files that some manifests add, and of those that they delete.
type rowSum struct{ added, deleted int64 }

func (r rowSum) net() int64 { return r.added - r.deleted }

func (v *verifier) sum(ctx context.Context, manifests []manifest.Meta) (total rowSum, err error) {
	sums := make([]rowSum, len(manifests))
	// Other checks share the result of a read, so one failure must not cancel the rest.
	err = parallel.Range(ctx, parallelReads, len(manifests), func(_ context.Context, i int) (err error) {
		sums[i], err = v.sums.get(manifests[i].Name, func() (sum rowSum, _ error) {
			err := v.readEntries(ctx, manifests[i], func(entry *manifest.Entry) error {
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

// listing is what a snapshot's two lists hold.
type listing struct {
	*snapshot
	base, delta         []manifest.Meta
	baseRows, deltaRows rowSum
}

func (l *listing) rows() int64 { return l.baseRows.net() + l.deltaRows.net() }

// miscount is by how much totalRecordCount exceeds the rows.
func (l *listing) miscount() int64 {
	if l.TotalRecordCount == nil {
		return 0
	}
	return *l.TotalRecordCount - l.rows()
}

// deltaAgrees allows for the older writers, which added a deleted file's rows or left them out.
func (l *listing) deltaAgrees() bool {
	d := l.deltaRows
	return slices.Contains([]int64{d.net(), d.added + d.deleted, d.added}, l.DeltaRecordCount)
}

func (v *verifier) list(ctx context.Context, s *snapshot) (l *listing, err error) {
	l = &listing{snapshot: s}
	if l.base, l.delta, err = v.manifestLists(ctx, s); err != nil {
		return nil, err
	}
	if l.baseRows, err = v.sum(ctx, l.base); err != nil {
		return nil, err
	}
	l.deltaRows, err = v.sum(ctx, l.delta)
	return l, err
}

// listAt returns nil for a snapshot that is not there, or not all there.
func (v *verifier) listAt(ctx context.Context, id int64) (*listing, error) {
	s, err := v.at(ctx, id)
	if s == nil {
		return nil, err
	}
	l, err := v.list(ctx, s)
	if isLoss(err) {
		return nil, nil
	}
	return l, err
}

// headLists judges a head's lists, and those from which it has inherited a wrong count.
func (v *verifier) headLists(ctx context.Context, head *snapshot) error {
	own, err := v.list(ctx, head)
	if err != nil {
		return err
	}
	if err := v.judge(ctx, own); err != nil || own.miscount() == 0 {
		return err
	}
	ids, err := listIDs(ctx, v.store, v.snapshotDir(), snapshotPrefix)
	if err != nil || len(ids) == 0 {
		return err
	}
	oldest, err := v.listAt(ctx, ids[0])
	if err != nil {
		return err
	}
	if oldest != nil && oldest.miscount() == own.miscount() { // it is older than the history
		if !v.searchesFolder || oldest.ID == own.ID {
			return nil
		}
		return v.judge(ctx, oldest)
	}
	for l := own; !l.acceptsLoss(); {
		if l, err = v.listAt(ctx, l.ID-1); l == nil || l.miscount() == 0 {
			return err
		}
		if err := v.judge(ctx, l); err != nil {
			return err
		}
	}
	return nil
}

func (v *verifier) lists(ctx context.Context, s *snapshot) error {
	own, err := v.list(ctx, s)
	if err != nil {
		return err
	}
	return v.judge(ctx, own)
}

// judge returns a *table.Incomplete if one of a snapshot's lists has lost manifests.
func (v *verifier) judge(ctx context.Context, own *listing) error {
	// A repair replaces the lists, as an overwrite.
	if own.acceptsLoss() || own.miscount() == 0 && (own.recordsListSizes() || own.CommitKind == kindOverwrite) {
		return nil
	}
	if own.miscount() != 0 && !own.deltaAgrees() && own.DeltaManifestListSize == nil {
		return v.incomplete(own.DeltaManifestList, "snapshot %d records a change of %d rows, but the list comes to %d", own.ID, own.DeltaRecordCount, own.deltaRows.net())
	}
	parent, err := v.listAt(ctx, own.ID-1)
	switch {
	case err != nil:
		return err
	case parent == nil:
		return v.judgeWithoutParent(ctx, own)
	case own.miscount() == 0 && isCutFrom(own.base, slices.Concat(parent.base, parent.delta)),
		own.miscount() != 0 && own.miscount() != parent.miscount() && own.baseRows.net() != parent.rows():
		return v.incomplete(own.BaseManifestList, "it has %d files of %d rows, but the parent of snapshot %d has %d of %d",
			netFiles(own.base), own.baseRows.net(), own.ID, netFiles(parent.base)+netFiles(parent.delta), parent.rows())
	default:
		return nil
	}
}

// isCutFrom finds the loss of manifests that change no row count, as a compaction's do not.
func isCutFrom(list, whole []manifest.Meta) bool {
	sameName := func(a, b manifest.Meta) bool { return a.Name == b.Name }
	return len(list) < len(whole) && slices.EqualFunc(list, whole[:len(list)], sameName) && netFiles(list) != netFiles(whole)
}

// judgeWithoutParent asks the child what the snapshot had. The child may have been built on
// the loss, so it asks the folder too.
func (v *verifier) judgeWithoutParent(ctx context.Context, own *listing) error {
	if own.miscount() == 0 {
		return nil
	}
	const counts = "snapshot %d counts %d rows, but its lists come to %d"
	child, err := v.listAt(ctx, own.ID+1)
	if err != nil {
		return err
	}
	if child != nil && child.baseRows.net() != own.rows() && !own.recordsListSizes() {
		return v.incomplete(own.BaseManifestList, counts+", and it had %d when the next was committed", own.ID, *own.TotalRecordCount, own.rows(), child.baseRows.net())
	}
	if !v.searchesFolder && (child != nil || own.recordsListSizes()) {
		return nil
	}
	unlisted, err := v.unlistedManifests(ctx)
	if err != nil || !table.SomeAddUpTo(unlisted, table.ManifestTotals{Rows: own.miscount()}) {
		return err
	}
	return v.incomplete(own.BaseManifestList, counts+", and manifests that nothing lists hold just the difference", own.ID, *own.TotalRecordCount, own.rows())
}

func (v *verifier) incomplete(name, format string, args ...any) error {
	return &table.Incomplete{Location: v.manifestLocation(name), Detail: fmt.Sprintf(format, args...)}
}
