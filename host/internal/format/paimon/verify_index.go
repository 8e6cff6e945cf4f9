package paimon

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sort"
	"strings"
	"time"

	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/tableschema"
)

// scrutiny is how far back the history of an index manifest is followed.
type scrutiny bool

const (
	// asHead goes back to the last compaction by maintd, since a writer that reads a damaged
	// manifest passes the loss on to the next.
	asHead scrutiny = true
	// asPast goes back one step.
	asPast scrutiny = false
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
	since   *snapshot
	entries []manifest.IndexEntry
	// mayBeCut is set if it ends where a longer one could have been cut.
	mayBeCut bool
}

// loss is where a deletion vector was last seen.
type loss struct {
	// step counts the index manifests back from the one that is judged.
	step int
	// in is the first snapshot that lacks the vector.
	in *snapshot
}

// index returns a *table.Incomplete if a snapshot's index manifest has lost entries: if a
// live file's deletion vector has vanished, or there are index files that it could have had.
func (v *verifier) index(ctx context.Context, s *snapshot, schema *tableschema.Schema, how scrutiny) error {
	if s.IndexManifest == "" {
		return nil
	}
	newer, err := v.indexOf(ctx, s)
	if err != nil {
		return err
	}
	kept, vanished := vectorKeys(newer.entries), map[vectorKey]loss{}
	var changes []*snapshot // those that brought each manifest, newest first
	for step := 0; newer != nil && !newer.since.acceptsLoss(); step++ {
		isVouchedFor := step > 0 && newer.since.CommitKind == kindCompact && strings.HasPrefix(newer.since.CommitUser, commitUserPrefix)
		if isVouchedFor || step > 0 && (how == asPast || !modeOf(schema).vectors) {
			break
		}
		older, err := v.indexBefore(ctx, newer.since)
		if err != nil {
			return err
		}
		if err := v.refuseStrayIndex(ctx, newer, older, schema, how == asHead && step == 0); err != nil {
			return err
		}
		changes = append(changes, newer.since)
		// Under data evolution a vector can pass from one live file of a row range to another.
		if older != nil && !modeOf(schema).evolution {
			for key := range vectorKeys(older.entries) {
				if _, seen := vanished[key]; !kept[key] && !seen {
					vanished[key] = loss{step, newer.since}
				}
			}
		}
		newer = older
	}
	if err := v.keepLive(ctx, s, changes, vanished); err != nil || len(vanished) == 0 {
		return err
	}
	return v.blame(ctx, changes, vanished)
}

func vectorKeys(entries []manifest.IndexEntry) map[vectorKey]bool {
	keys := map[vectorKey]bool{}
	for i := range entries {
		for _, vector := range entries[i].Vectors {
			if vector != nil && orUnknown(vector.Cardinality) != 0 {
				keys[vectorKey{bucketOfIndex(&entries[i]), vector.DataFile}] = true
			}
		}
	}
	return keys
}

func (v *verifier) indexOf(ctx context.Context, s *snapshot) (*indexVersion, error) {
	version := &indexVersion{}
	err := v.readManifestFile(ctx, s.IndexManifest, func(data []byte) (err error) {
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
		earlier, err := v.at(ctx, s.ID-1-int64(back))
		failure = errors.Join(failure, err)
		return earlier == nil || earlier.IndexManifest != s.IndexManifest
	}
	version.since = s
	if !lacksIt(0) {
		version.since, err = v.at(ctx, s.ID-int64(sort.Search(int(s.ID), lacksIt)))
	}
	return version, errors.Join(failure, err)
}

// indexBefore returns nil if the snapshot's parent is gone, or has no index manifest.
func (v *verifier) indexBefore(ctx context.Context, s *snapshot) (*indexVersion, error) {
	parent, err := v.at(ctx, s.ID-1)
	if parent == nil || parent.IndexManifest == "" {
		return nil, err
	}
	version, err := v.indexOf(ctx, parent)
	if isLoss(err) {
		return nil, nil
	}
	return version, err
}

// refuseStrayIndex looks for index files that a manifest which may be cut could have listed.
// Failed commits leave such files too, so a past manifest is suspect only if no writer would
// have written it.
func (v *verifier) refuseStrayIndex(ctx context.Context, version, older *indexVersion, schema *tableschema.Schema, isCurrent bool) error {
	parent, err := v.at(ctx, version.since.ID-1)
	if err != nil {
		return err
	}
	isEmpty := len(version.entries) == 0
	isEmptyFromTheStart := isEmpty && parent != nil && parent.IndexManifest == ""
	isAccountedFor := isEmpty && older != nil && len(older.entries) > 0 && mayEmptyIndex(version.since, schema)
	if !version.mayBeCut || isAccountedFor || !isCurrent && !isEmptyFromTheStart {
		return nil
	}
	if takenOver, err := v.tookOverIndex(ctx, version.since); takenOver || err != nil {
		return err
	}
	written, err := v.store.Stat(ctx, v.manifestLocation(version.since.IndexManifest))
	if err != nil {
		return err
	}
	strays, err := v.unexplainedIndexFiles(ctx)
	for _, stray := range strays {
		// Index files come before their manifest. The older manifest accounts for those of earlier commits.
		isLater := stray.Modified.After(written.Modified.Add(timeTolerance))
		isEarlier := older != nil && stray.Modified.Before(written.Modified.Add(-longestWrite))
		if !isLater && !isEarlier {
			return v.incomplete(version.since.IndexManifest, "it ends early, and nothing lists the index file %s, so deleted rows may have come back in snapshot %d",
				stray.location, version.since.ID)
		}
	}
	return err
}

// tookOverIndex reports whether a snapshot has a manifest that is judged where it arose: if
// it is a rollback, or the copy of main's with which a branch begins.
func (v *verifier) tookOverIndex(ctx context.Context, s *snapshot) (bool, error) {
	if rolledBack, err := v.isRollback(ctx, s); rolledBack || err != nil || v.name() == "" {
		return rolledBack, err
	}
	onMain, err := v.main().snapshot(ctx, s.ID)
	return err == nil && onMain.IndexManifest == s.IndexManifest, ignoreNotFound(err)
}

// mayEmptyIndex reports whether a commit can take a table's last index file away. A
// compaction leaves a primary-key bucket an empty one, and a dynamic bucket always has one.
func mayEmptyIndex(s *snapshot, schema *tableschema.Schema) bool {
	return len(schema.PrimaryKeys) == 0 || s.CommitKind == kindOverwrite && (schema.Options.Word("bucket", "-1") != "-1" || orUnknown(s.TotalRecordCount) == 0)
}

// keepLive forgets the vectors whose data files are not live in a snapshot.
func (v *verifier) keepLive(ctx context.Context, s *snapshot, changes []*snapshot, vanished map[vectorKey]loss) error {
	keyOf := func(entry *manifest.Entry) vectorKey {
		return vectorKey{bucketOfEntry(entry), entry.File.Name}
	}
	// A vector nearly always goes in the commit that deletes its file, and a delta is small.
	for _, change := range changes[:min(len(changes), recentDeltas)] {
		if len(vanished) == 0 {
			return nil
		}
		delta, err := v.manifestList(ctx, change.DeltaManifestList, change.DeltaManifestListSize)
		if err != nil {
			return err
		}
		balance := map[vectorKey]int64{} // an upgrade deletes a file and adds it again
		if _, err := v.readStep(ctx, delta, func(entry *manifest.Entry) { balance[keyOf(entry)] += signedAmount(entry).Files }); err != nil {
			return err
		}
		maps.DeleteFunc(vanished, func(key vectorKey, _ loss) bool { return balance[key] < 0 })
	}
	if len(vanished) == 0 {
		return nil
	}
	manifests, err := v.manifests(ctx, s)
	if err != nil {
		return err
	}
	live := map[vectorKey]bool{}
	_, err = foldLive(ctx, v.readEntries, manifests, func(_ int, entry *manifest.Entry, isLive bool) {
		if _, wanted := vanished[keyOf(entry)]; wanted && isLive {
			live[keyOf(entry)] = true
		}
	})
	maps.DeleteFunc(vanished, func(key vectorKey, _ loss) bool { return !live[key] })
	return err
}

// blame names the latest loss, unless a rollback since has taken the deletes back.
func (v *verifier) blame(ctx context.Context, changes []*snapshot, vanished map[vectorKey]loss) error {
	key := slices.MinFunc(slices.Collect(maps.Keys(vanished)), func(a, b vectorKey) int { return vanished[a].step - vanished[b].step })
	latest := vanished[key]
	for _, change := range changes[:latest.step+1] {
		if rolledBack, err := v.isRollback(ctx, change); rolledBack || err != nil {
			return err
		}
	}
	return v.incomplete(latest.in.IndexManifest, "snapshot %d has lost the deletion vector of the live file %s, whose deleted rows have come back", latest.in.ID, key.name)
}

// isRollback knows rollback_to_as_latest, which is an overwrite that writes its whole base anew.
func (v *verifier) isRollback(ctx context.Context, s *snapshot) (bool, error) {
	parent, err := v.at(ctx, s.ID-1)
	if parent == nil || s.CommitKind != kindOverwrite {
		return false, err
	}
	before, err := v.manifests(ctx, parent)
	if err != nil {
		return false, err
	}
	base, err := v.manifestList(ctx, s.BaseManifestList, s.BaseManifestListSize)
	sharesManifest := slices.ContainsFunc(base, func(m manifest.Meta) bool {
		return slices.ContainsFunc(before, func(other manifest.Meta) bool { return other.Name == m.Name })
	})
	return !sharesManifest, err
}
