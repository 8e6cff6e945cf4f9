package scan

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

// Verifier compares snapshots with their summaries and their parents.
type Verifier struct {
	scanner  *Scanner
	metadata *meta.Table
	reader   *manifest.Reader
	// lists has those that the caller has read already, by snapshot id.
	lists map[int64][]*manifest.File

	mutex      sync.Mutex
	bySnapshot map[int64]fileCounts
	byManifest map[string]table.ManifestTotals
}

// NewVerifier returns a verifier for the snapshots of t.
func (sc *Scanner) NewVerifier(t *meta.Table) *Verifier {
	return &Verifier{
		scanner: sc, metadata: t, reader: &manifest.Reader{Store: sc.source.Store()},
		lists: map[int64][]*manifest.File{}, bySnapshot: map[int64]fileCounts{}, byManifest: map[string]table.ManifestTotals{},
	}
}

// VerifyHead checks that a snapshot, whose list the caller has read, has lost no manifests. A job
// calls it before it builds on that snapshot.
func (sc *Scanner) VerifyHead(ctx context.Context, t *meta.Table, head *meta.Snapshot, list *manifest.List) error {
	if head == nil {
		return nil
	}
	v := sc.NewVerifier(t)
	v.lists[head.ID] = list.Files
	return v.verifyHistory(ctx, head)
}

// VerifyScan is VerifyHead for a scan. If the scan found more or fewer files than the list counts, the
// manifests are counted again.
func (sc *Scanner) VerifyScan(ctx context.Context, s *Scan) error {
	if s.Snapshot == nil {
		return nil
	}
	var listed, found int64
	for _, m := range s.List.Files {
		listed += m.LiveFiles
	}
	for _, unit := range s.units {
		found += int64(len(unit.Files))
	}
	if listed == found+int64(len(s.Deletes.All)) {
		return sc.VerifyHead(ctx, s.Metadata, s.Snapshot, s.List)
	}
	return sc.NewVerifier(s.Metadata).VerifyHistoryExactly(ctx, s.Snapshot)
}

// HasLostNothing reports whether a head's totals can be corrected without wiping out the evidence of
// lost manifests. Unlike VerifyHead, it also judges a shortfall that is older than the retained history.
func (sc *Scanner) HasLostNothing(ctx context.Context, t *meta.Table, head *meta.Snapshot) (bool, error) {
	v, ancestry := sc.NewVerifier(t), t.Ancestry(head)
	err := v.VerifyHistoryExactly(ctx, head)
	if err == nil && v.bySnapshot[head.ID].isShort() {
		err = v.VerifySnapshot(ctx, ancestry[len(ancestry)-1])
	}
	if _, isIncomplete := errors.AsType[*table.Incomplete](err); isIncomplete || manifest.IsLoss(err) {
		return false, nil
	}
	return err == nil, err
}

// VerifyHistoryExactly is verifyHistory, but counts the head's manifests instead of trusting its list.
func (v *Verifier) VerifyHistoryExactly(ctx context.Context, head *meta.Snapshot) error {
	if _, err := v.recount(ctx, head); err != nil {
		return err
	}
	return v.verifyHistory(ctx, head)
}

// verifyHistory verifies a head, and the ancestors from which it has inherited a shortfall.
func (v *Verifier) verifyHistory(ctx context.Context, head *meta.Snapshot) error {
	if err := v.VerifySnapshot(ctx, head); err != nil {
		return err
	}
	now, err := v.countFiles(ctx, head)
	if err != nil || !now.isShort() {
		return err
	}
	ancestry := v.metadata.Ancestry(head)
	first := ancestry[len(ancestry)-1]
	if oldest, err := v.countFiles(ctx, first); err == nil && oldest.shortfall == now.shortfall {
		// The shortfall is older than the retained history. It matters only if delete files are
		// missing, since a compaction would then bring their rows back for good.
		if now.shortfall[1] == 0 || first == head {
			return nil
		}
		return v.VerifySnapshot(ctx, first)
	}
	for _, ancestor := range ancestry[1:] {
		then, err := v.countFiles(ctx, ancestor)
		if manifest.IsLoss(err) {
			return nil
		}
		if err != nil || !then.isShort() {
			return err
		}
		if err := v.VerifySnapshot(ctx, ancestor); err != nil {
			return err
		}
	}
	return nil
}

// VerifySnapshot returns a *table.Incomplete if the snapshot has lost manifests.
func (v *Verifier) VerifySnapshot(ctx context.Context, s *meta.Snapshot) error {
	own, err := v.countFiles(ctx, s)
	if err != nil {
		return err
	}
	// Without totals, an append can still be held to its parent: it removes nothing.
	isUncountedAppend := s.Total("total-data-files") == table.Unknown && s.Summary["operation"] == "append"
	if !own.isShort() && !isUncountedAppend {
		return nil
	}
	if parent := v.metadata.Parent(s); parent != nil {
		lost, err := v.lostBetween(ctx, parent, s, v.countFiles)
		if err == nil && lost != "" {
			lost, err = v.lostBetween(ctx, parent, s, v.recount)
		}
		if !manifest.IsLoss(err) {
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
func expectedGrowth(s *meta.Snapshot, own fileCounts, content int) int64 {
	return max(s.Total("added-"+contentNames[content]+"-files"), 0) - own.removed[content]
}

// lostBetween describes the files that a snapshot should have after its parent, and lacks.
func (v *Verifier) lostBetween(
	ctx context.Context, parent, s *meta.Snapshot, count func(context.Context, *meta.Snapshot) (fileCounts, error),
) (string, error) {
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
			return fmt.Sprintf("has %d %s files, but by its parent and its own summary it should have %d",
				after.live[content], name, expected), nil
		}
	}
	return "", nil
}

// lostWithoutParent looks for evidence of a loss in a snapshot whose parent is gone. A child's counts
// say what the snapshot had. The child may have been built on the loss, so it also looks for manifests
// in the folder that no snapshot lists.
func (v *Verifier) lostWithoutParent(ctx context.Context, s *meta.Snapshot, own fileCounts) (string, error) {
	for _, child := range v.metadata.Snapshots {
		if v.metadata.Parent(child) != s {
			continue
		}
		next, err := v.countFiles(ctx, child)
		if err != nil {
			return "", err
		}
		for content, name := range contentNames {
			if had := next.live[content] - expectedGrowth(child, next, content); own.shortfall[content] > 0 && own.live[content] < had {
				return fmt.Sprintf("has %d %s files, but had %d when the next was committed", own.live[content], name, had), nil
			}
		}
	}
	unlisted, err := v.countUnlisted(ctx)
	if err != nil {
		return "", err
	}
	lack := own.missing
	for i := range unlisted {
		if lack.Rows == table.Unknown {
			unlisted[i].Rows = 0
		}
		if lack.Bytes == table.Unknown {
			unlisted[i].Bytes = 0
		}
	}
	if table.SomeAddUpTo(unlisted, table.ManifestTotals{Files: lack.Files, Rows: max(lack.Rows, 0), Bytes: max(lack.Bytes, 0)}) {
		return fmt.Sprintf("has %d files fewer than its summary counts, and manifests that no snapshot lists hold just those",
			lack.Files), nil
	}
	return "", nil
}

// countUnlisted counts the manifests that are in the folder and in no snapshot.
func (v *Verifier) countUnlisted(ctx context.Context) (found []table.ManifestTotals, err error) {
	w := v.scanner.NewWalk()
	w.OnFailure = v.scanner.IgnoreLoss
	manifests, err := w.Lists(ctx, v.metadata.Snapshots)
	if err != nil {
		return nil, err
	}
	listed := map[string]bool{}
	for _, m := range manifests {
		listed[path.Base(m.Location)] = true
	}
	for _, dir := range v.scanner.source.MetadataDirs(v.metadata) {
		entries, err := v.scanner.source.Store().List(ctx, dir)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			if listed[e.Name] || !strings.HasSuffix(e.Name, ".avro") || strings.HasPrefix(e.Name, "snap-") ||
				FlinkPendingName.MatchString(e.Name) {
				continue
			}
			count, err := v.countManifest(ctx, &manifest.File{Location: store.Join(dir, e.Name), Length: e.Size})
			if err != nil && !manifest.IsLoss(err) {
				return nil, err
			}
			found = append(found, count)
		}
	}
	return found, nil
}
