package iceberg

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"sync"

	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// Nothing records the size of a manifest list, and one that is cut between two Avro blocks
// still decodes. Its snapshot then has fewer files than the summary counts. But writers
// also miscount, and later snapshots inherit that. So a shortfall is damage only where
// the parent had files that went without a record.

// verifier compares snapshots with their summaries and their parents.
type verifier struct {
	table    *handle
	metadata *meta.Table
	reader   *manifest.Reader
	// lists has those that the caller has read already, by snapshot id.
	lists map[int64][]*manifest.File

	mutex    sync.Mutex
	censuses map[int64]census
	counts   map[string]table.ManifestTotals
}

func (h *handle) newVerifier(t *meta.Table) *verifier {
	return &verifier{
		table: h, metadata: t, reader: &manifest.Reader{Store: h.store},
		lists: map[int64][]*manifest.File{}, censuses: map[int64]census{}, counts: map[string]table.ManifestTotals{},
	}
}

// verifyHead is for a job that builds on a snapshot whose list it has read.
func (h *handle) verifyHead(ctx context.Context, t *meta.Table, head *meta.Snapshot, list *manifest.List) error {
	if head == nil {
		return nil
	}
	v := h.newVerifier(t)
	v.lists[head.ID] = list.Files
	return v.history(ctx, head)
}

// verify is verifyHead with the counts that the scan found, where the list has others.
func (s *scan) verify(ctx context.Context) error {
	if s.snapshot == nil {
		return nil
	}
	var listed, found int64
	for _, m := range s.list.Files {
		listed += m.LiveFiles
	}
	for _, unit := range s.units {
		found += int64(len(unit.Files))
	}
	if listed == found+int64(len(s.deletes.all)) {
		return s.table.verifyHead(ctx, s.metadata, s.snapshot, s.list)
	}
	return s.table.newVerifier(s.metadata).exactHistory(ctx, s.snapshot)
}

func (h *handle) Verify(ctx context.Context, expiring []table.ExpiringSnapshot) error {
	current, err := h.loadPlain(ctx)
	if err != nil {
		return err
	}
	v := h.newVerifier(current)
	for _, ref := range current.Refs {
		head := current.Snapshot(ref.SnapshotID)
		if err := v.explain(ctx, head, v.exactHistory(ctx, head)); err != nil {
			return err
		}
	}
	goes := map[int64]bool{}
	for _, s := range expiring {
		goes[s.ID] = true
	}
	// Of the files that an expiry frees, a snapshot can have only those that its parent has.
	atStake := snapshotsWhere(current, func(id int64) bool {
		parent := v.parentOf(current.Snapshot(id))
		return !goes[id] && (len(expiring) == 0 || parent == nil || goes[parent.ID])
	})
	return inParallel(ctx, atStake, func(ctx context.Context, s *meta.Snapshot) error { return v.explain(ctx, s, v.snapshot(ctx, s)) })
}

func (v *verifier) explain(ctx context.Context, s *meta.Snapshot, err error) error {
	if _, isIncomplete := errors.AsType[*table.Incomplete](err); err == nil || isIncomplete {
		return err
	}
	return v.table.explainLoss(ctx, s, "", err)
}

func (v *verifier) parentOf(s *meta.Snapshot) *meta.Snapshot {
	if s.ParentID == nil {
		return nil
	}
	return v.metadata.Snapshot(*s.ParentID)
}

// exactHistory is history without trust in the counts of the head's list.
func (v *verifier) exactHistory(ctx context.Context, head *meta.Snapshot) error {
	if _, err := v.recount(ctx, head); err != nil {
		return err
	}
	return v.history(ctx, head)
}

// history verifies a head, and the ancestors from which it has inherited a shortfall.
func (v *verifier) history(ctx context.Context, head *meta.Snapshot) error {
	if err := v.snapshot(ctx, head); err != nil {
		return err
	}
	now, err := v.census(ctx, head)
	if err != nil || !now.isShort() {
		return err
	}
	ancestry := v.metadata.Ancestry(head)
	first := ancestry[len(ancestry)-1]
	if oldest, err := v.census(ctx, first); err == nil && oldest.shortfall == now.shortfall {
		// It is older than the history. Only a compaction without the deletes would make it worse.
		if now.shortfall[1] == 0 || first == head {
			return nil
		}
		return v.snapshot(ctx, first)
	}
	for _, ancestor := range ancestry[1:] {
		then, err := v.census(ctx, ancestor)
		if isLoss(err) {
			return nil
		}
		if err != nil || !then.isShort() {
			return err
		}
		if err := v.snapshot(ctx, ancestor); err != nil {
			return err
		}
	}
	return nil
}

// snapshot returns a *table.Incomplete if the snapshot has lost manifests.
func (v *verifier) snapshot(ctx context.Context, s *meta.Snapshot) error {
	own, err := v.census(ctx, s)
	if err != nil {
		return err
	}
	// Without totals, an append can still be held to its parent: it removes nothing.
	isUncountedAppend := total(s, "total-data-files") == table.Unknown && s.Summary["operation"] == "append"
	if !own.isShort() && !isUncountedAppend {
		return nil
	}
	if parent := v.parentOf(s); parent != nil {
		lost, err := v.lostBetween(ctx, parent, s, v.census)
		if err == nil && lost != "" {
			lost, err = v.lostBetween(ctx, parent, s, v.recount)
		}
		if !isLoss(err) {
			return incomplete(s, lost, err)
		}
	}
	if !own.isShort() {
		return nil
	}
	lost, err := v.lostWithoutParent(ctx, s, own)
	return incomplete(s, lost, err)
}

func incomplete(s *meta.Snapshot, evidence string, err error) error {
	if err != nil || evidence == "" {
		return err
	}
	return &table.Incomplete{Location: s.ManifestList, Detail: fmt.Sprintf("snapshot %d %s", s.ID, evidence)}
}

// expectedGrowth is by how many files a snapshot says that it has changed the table.
func expectedGrowth(s *meta.Snapshot, own census, content int) int64 {
	return max(total(s, "added-"+contentNames[content]+"-files"), 0) - own.removed[content]
}

// lostBetween describes the files that a snapshot should have after its parent, and lacks.
func (v *verifier) lostBetween(ctx context.Context, parent, s *meta.Snapshot, count func(context.Context, *meta.Snapshot) (census, error)) (string, error) {
	before, err := count(ctx, parent)
	if err != nil {
		return "", err
	}
	after, err := count(ctx, s)
	if err != nil {
		return "", err
	}
	for content, name := range contentNames {
		isInherited := after.isShort() && after.shortfall[content] <= before.shortfall[content]
		if expected := before.live[content] + expectedGrowth(s, after, content); after.live[content] < expected && !isInherited {
			return fmt.Sprintf("has %d %s files, but by its parent and its own summary it should have %d", after.live[content], name, expected), nil
		}
	}
	return "", nil
}

// lostWithoutParent asks a child what the snapshot had. The child may have been built on the
// loss, so it asks the folder too.
func (v *verifier) lostWithoutParent(ctx context.Context, s *meta.Snapshot, own census) (string, error) {
	for _, child := range v.metadata.Snapshots {
		if v.parentOf(child) != s {
			continue
		}
		next, err := v.census(ctx, child)
		if err != nil {
			return "", err
		}
		for content, name := range contentNames {
			if had := next.live[content] - expectedGrowth(child, next, content); own.shortfall[content] > 0 && own.live[content] < had {
				return fmt.Sprintf("has %d %s files, but had %d when the next was committed", own.live[content], name, had), nil
			}
		}
	}
	unlisted, err := v.unlisted(ctx)
	if err != nil {
		return "", err
	}
	lack := own.lack
	for i := range unlisted {
		if lack.Rows == table.Unknown {
			unlisted[i].Rows = 0
		}
		if lack.Bytes == table.Unknown {
			unlisted[i].Bytes = 0
		}
	}
	if table.SomeAddUpTo(unlisted, table.ManifestTotals{Files: lack.Files, Rows: max(lack.Rows, 0), Bytes: max(lack.Bytes, 0)}) {
		return fmt.Sprintf("has %d files fewer than its summary counts, and manifests that no snapshot lists hold just those", lack.Files), nil
	}
	return "", nil
}

// unlisted counts the manifests that are in the folder and in no snapshot.
func (v *verifier) unlisted(ctx context.Context) (found []table.ManifestTotals, err error) {
	w := v.table.newWalk()
	w.onFailure = v.table.passOverLoss
	manifests, err := w.lists(ctx, v.metadata.Snapshots)
	if err != nil {
		return nil, err
	}
	listed := map[string]bool{}
	for _, m := range manifests {
		listed[path.Base(m.Location)] = true
	}
	for _, dir := range v.table.metadataDirs(v.metadata) {
		entries, err := v.table.store.List(ctx, dir)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			if listed[e.Name] || !strings.HasSuffix(e.Name, ".avro") || strings.HasPrefix(e.Name, "snap-") || pendingName.MatchString(e.Name) {
				continue
			}
			count, err := v.count(ctx, &manifest.File{Location: store.Join(dir, e.Name), Length: e.Size})
			if err != nil && !isLoss(err) {
				return nil, err
			}
			found = append(found, count)
		}
	}
	return found, nil
}
