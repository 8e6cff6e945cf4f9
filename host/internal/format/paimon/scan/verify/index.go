package verify

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sort"
	"strings"
	"time"

	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/tableschema"
)

// Depth is how far back the history of an index manifest is followed.
type Depth bool

const (
	// AsHead goes back to the last compaction by maintd, since a writer that reads a damaged
	// manifest passes the loss on to the next.
	AsHead Depth = true
	// asPast goes back one step.
	asPast Depth = false
)

const (
	// timeTolerance allows for a copy of the table, which writes the files in any order.
	timeTolerance = 250 * time.Millisecond
	// longestWrite is how long before its commit an index file may have been written.
	longestWrite = time.Hour
)

// recentDeltas is how many commits are searched for a file's removal before the whole snapshot is.
const recentDeltas = 3

// indexVersion is an index manifest, with the oldest retained snapshot that has it.
type indexVersion struct {
	since   *meta.Snapshot
	entries []manifest.IndexEntry
	// mayBeCut is set if it ends where a longer one could have been cut.
	mayBeCut bool
}

// vectorLoss is where a deletion vector was last seen.
type vectorLoss struct {
	// step counts the index manifests back from the one that is judged.
	step int
	// in is the first snapshot that lacks the vector.
	in *meta.Snapshot
}

// CheckIndex returns a *table.Incomplete if a snapshot's index manifest has lost entries: if a
// live file's deletion vector has vanished, or there are index files that it could have had.
func (v *Verifier) CheckIndex(ctx context.Context, s *meta.Snapshot, schema *tableschema.Schema, how Depth) error {
	if s.IndexManifest == "" {
		return nil
	}
	newer, err := v.indexOf(ctx, s)
	if err != nil {
		return err
	}
	kept, vanished := vectorKeys(newer.entries), map[meta.VectorKey]vectorLoss{}
	var changes []*meta.Snapshot // those that brought each manifest, newest first
	for step := 0; newer != nil && !newer.since.AcceptsLoss(); step++ {
		isVouchedFor := step > 0 && newer.since.CommitKind == meta.KindCompact &&
			strings.HasPrefix(newer.since.CommitUser, meta.CommitUserPrefix)
		if isVouchedFor || step > 0 && (how == asPast || !meta.ModeOf(schema).Vectors) {
			break
		}
		older, err := v.indexBefore(ctx, newer.since)
		if err != nil {
			return err
		}
		if err := v.checkStrayIndexFiles(ctx, newer, older, schema, how == AsHead && step == 0); err != nil {
			return err
		}
		changes = append(changes, newer.since)
		// Under data evolution a vector can pass from one live file of a row range to another.
		if older != nil && !meta.ModeOf(schema).Evolution {
			for key := range vectorKeys(older.entries) {
				if _, seen := vanished[key]; !kept[key] && !seen {
					vanished[key] = vectorLoss{step, newer.since}
				}
			}
		}
		newer = older
	}
	if err := v.forgetDeadFiles(ctx, s, changes, vanished); err != nil || len(vanished) == 0 {
		return err
	}
	return v.latestLoss(ctx, changes, vanished)
}

func vectorKeys(entries []manifest.IndexEntry) map[meta.VectorKey]bool {
	keys := map[meta.VectorKey]bool{}
	for key, vector := range meta.Vectors(entries) {
		if meta.OrUnknown(vector.Cardinality) != 0 {
			keys[key] = true
		}
	}
	return keys
}

func (v *Verifier) indexOf(ctx context.Context, s *meta.Snapshot) (*indexVersion, error) {
	version := &indexVersion{}
	err := v.ReadManifestFile(ctx, s.IndexManifest, func(data []byte) (err error) {
		version.entries, err = manifest.ReadIndex(data)
		version.mayBeCut = err == nil && manifest.IndexMayBeCut(data, version.entries)
		return err
	})
	if err != nil {
		return nil, err
	}
	// Most commits of a table with an index change it, so the search starts with the parent.
	var failure error
	lacksIt := func(back int) bool {
		earlier, err := v.snapshotOrNil(ctx, s.ID-1-int64(back))
		failure = errors.Join(failure, err)
		return earlier == nil || earlier.IndexManifest != s.IndexManifest
	}
	version.since = s
	if !lacksIt(0) {
		version.since, err = v.snapshotOrNil(ctx, s.ID-int64(sort.Search(int(s.ID), lacksIt)))
	}
	return version, errors.Join(failure, err)
}

// indexBefore returns nil if the snapshot's parent is gone, or has no index manifest.
func (v *Verifier) indexBefore(ctx context.Context, s *meta.Snapshot) (*indexVersion, error) {
	parent, err := v.snapshotOrNil(ctx, s.ID-1)
	if parent == nil || parent.IndexManifest == "" {
		return nil, err
	}
	version, err := v.indexOf(ctx, parent)
	if meta.IsLoss(err) {
		return nil, nil
	}
	return version, err
}

// checkStrayIndexFiles looks for index files that a manifest which may be cut could have listed.
// Failed commits leave such files too, so a past manifest is suspect only if no writer would
// have written it.
func (v *Verifier) checkStrayIndexFiles(ctx context.Context, version, older *indexVersion, schema *tableschema.Schema, isCurrent bool) error {
	parent, err := v.snapshotOrNil(ctx, version.since.ID-1)
	if err != nil {
		return err
	}
	isEmpty := len(version.entries) == 0
	isEmptyFromTheStart := isEmpty && parent != nil && parent.IndexManifest == ""
	isAccountedFor := isEmpty && older != nil && len(older.entries) > 0 && mayEmptyIndex(version.since, schema)
	if !version.mayBeCut || isAccountedFor || !isCurrent && !isEmptyFromTheStart {
		return nil
	}
	if takenOver, err := v.inheritsIndex(ctx, version.since); takenOver || err != nil {
		return err
	}
	written, err := v.Store().Stat(ctx, v.ManifestLocation(version.since.IndexManifest))
	if err != nil {
		return err
	}
	strays, err := v.unexplainedIndexFiles(ctx)
	for _, stray := range strays {
		// Index files come before their manifest. The older manifest accounts for those of earlier commits.
		isLater := stray.Modified.After(written.Modified.Add(timeTolerance))
		isEarlier := older != nil && stray.Modified.Before(written.Modified.Add(-longestWrite))
		if !isLater && !isEarlier {
			return v.incomplete(version.since.IndexManifest,
				"it ends early, and nothing lists the index file %s, so deleted rows may have come back in snapshot %d",
				stray.location, version.since.ID)
		}
	}
	return err
}

// inheritsIndex reports whether a snapshot took its index manifest from another snapshot, where it
// is checked instead. A rollback does that, and so does the first snapshot of a branch.
func (v *Verifier) inheritsIndex(ctx context.Context, s *meta.Snapshot) (bool, error) {
	if rolledBack, err := v.isRollback(ctx, s); rolledBack || err != nil || v.Name() == "" {
		return rolledBack, err
	}
	onMain, err := v.Main().ReadSnapshot(ctx, s.ID)
	return err == nil && onMain.IndexManifest == s.IndexManifest, meta.IgnoreNotFound(err)
}

// mayEmptyIndex reports whether a commit can take a table's last index file away. A
// compaction leaves a primary-key bucket an empty one, and a dynamic bucket always has one.
func mayEmptyIndex(s *meta.Snapshot, schema *tableschema.Schema) bool {
	return len(schema.PrimaryKeys) == 0 ||
		s.CommitKind == meta.KindOverwrite && (schema.Options.Word("bucket", "-1") != "-1" || meta.OrUnknown(s.TotalRecordCount) == 0)
}

// forgetDeadFiles forgets the vectors whose data files are not live in a snapshot.
func (v *Verifier) forgetDeadFiles(ctx context.Context, s *meta.Snapshot, changes []*meta.Snapshot, vanished map[meta.VectorKey]vectorLoss) error {
	keyOf := func(entry *manifest.Entry) meta.VectorKey {
		return meta.VectorKey{BucketKey: meta.BucketOfEntry(entry), Name: entry.File.Name}
	}
	// A vector nearly always goes in the commit that deletes its file, and a delta is small.
	for _, change := range changes[:min(len(changes), recentDeltas)] {
		if len(vanished) == 0 {
			return nil
		}
		delta, err := v.ReadManifestList(ctx, change.DeltaManifestList, change.DeltaManifestListSize)
		if err != nil {
			return err
		}
		balance := map[meta.VectorKey]int64{} // an upgrade deletes a file and adds it again
		if _, err := v.ReadDeltaTotals(ctx, delta, func(entry *manifest.Entry) { balance[keyOf(entry)] += meta.SignedAmount(entry).Files }); err != nil {
			return err
		}
		maps.DeleteFunc(vanished, func(key meta.VectorKey, _ vectorLoss) bool { return balance[key] < 0 })
	}
	if len(vanished) == 0 {
		return nil
	}
	manifests, err := v.ReadManifests(ctx, s)
	if err != nil {
		return err
	}
	live := map[meta.VectorKey]bool{}
	err = v.EachLive(ctx, manifests, func(entry *manifest.Entry) {
		if _, wanted := vanished[keyOf(entry)]; wanted {
			live[keyOf(entry)] = true
		}
	})
	maps.DeleteFunc(vanished, func(key meta.VectorKey, _ vectorLoss) bool { return !live[key] })
	return err
}

// latestLoss reports the most recent loss, unless a rollback since has taken the deletes back.
func (v *Verifier) latestLoss(ctx context.Context, changes []*meta.Snapshot, vanished map[meta.VectorKey]vectorLoss) error {
	key := slices.MinFunc(slices.Collect(maps.Keys(vanished)), func(a, b meta.VectorKey) int { return vanished[a].step - vanished[b].step })
	latest := vanished[key]
	for _, change := range changes[:latest.step+1] {
		if rolledBack, err := v.isRollback(ctx, change); rolledBack || err != nil {
			return err
		}
	}
	return v.incomplete(latest.in.IndexManifest,
		"snapshot %d has lost the deletion vector of the live file %s, whose deleted rows have come back", latest.in.ID, key.Name)
}

// isRollback knows rollback_to_as_latest, which is an overwrite that writes its whole base anew.
func (v *Verifier) isRollback(ctx context.Context, s *meta.Snapshot) (bool, error) {
	parent, err := v.snapshotOrNil(ctx, s.ID-1)
	if parent == nil || s.CommitKind != meta.KindOverwrite {
		return false, err
	}
	before, err := v.ReadManifests(ctx, parent)
	if err != nil {
		return false, err
	}
	base, err := v.ReadManifestList(ctx, s.BaseManifestList, s.BaseManifestListSize)
	sharesManifest := slices.ContainsFunc(base, func(m manifest.Meta) bool {
		return slices.ContainsFunc(before, func(other manifest.Meta) bool { return other.Name == m.Name })
	})
	return !sharesManifest, err
}
