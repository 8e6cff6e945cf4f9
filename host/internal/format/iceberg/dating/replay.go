package dating

import (
	"context"
	"slices"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/store"
)

// maxReplayed limits the commits of one replay. The deletes of those before get a bound.
const maxReplayed = 10_000

// needsReplay reports whether only the manifests of a retained commit can tell what a delete has taken in.
func (d *Dater) needsReplay(e entry) bool {
	_, isRetained := d.history.bySequence[e.Added]
	return isRetained && e.NamedMs == 0 && !d.history.isOriginal(e)
}

// commitsToReplay returns, oldest first, those since the ledger's snapshot that may have merged deletes.
func (d *Dater) commitsToReplay() (commits []*meta.Snapshot) {
	for _, snapshot := range d.scan.Metadata.Ancestry(d.scan.Snapshot) {
		parent := d.scan.Metadata.Parent(snapshot)
		if parent == nil || d.history.hasNoDeletes(parent) || snapshot.ID == d.saved.SnapshotID || len(commits) == maxReplayed {
			break
		}
		if d.mayTakeIn(snapshot) {
			commits = append(commits, snapshot)
		}
	}
	slices.Reverse(commits)
	return commits
}

func (d *Dater) mayTakeIn(s *meta.Snapshot) bool {
	addsVectors := s.Total("added-dvs") > 0 || s.FirstRowID != nil && s.Total("added-delete-files") > 0
	return d.history.mayMerge(s, d.scan.Metadata.Parent(s)) || addsVectors && s.SequenceNumber <= d.history.onlyVectorsAfter
}

// replay dates the deletes that retained commits have merged. A commit whose files are gone or damaged is passed over.
func (d *Dater) replay(ctx context.Context) error {
	for batch := range slices.Chunk(d.commitsToReplay(), scan.ParallelReads) {
		batch = slices.DeleteFunc(batch, func(s *meta.Snapshot) bool { return !d.mayTakeIn(s) })
		lists, err := d.readLists(ctx, batch)
		if err != nil {
			return err
		}
		for _, snapshot := range batch {
			before, after := lists[*snapshot.ParentID], lists[snapshot.ID]
			if before == nil || after == nil {
				continue
			}
			if err := d.replayCommit(ctx, snapshot, before.Files, after.Files); store.IsPassing(err) {
				return err
			}
		}
	}
	return ctx.Err()
}

// readLists returns the manifest lists of some commits and of their parents, by snapshot id.
func (d *Dater) readLists(ctx context.Context, commits []*meta.Snapshot) (map[int64]*manifest.List, error) {
	var snapshots []*meta.Snapshot
	for _, snapshot := range commits {
		snapshots = append(snapshots, d.scan.Metadata.Parent(snapshot), snapshot)
	}
	snapshots = slices.Compact(snapshots)
	lists, err := parallel.Map(ctx, scan.ParallelReads, snapshots, func(ctx context.Context, s *meta.Snapshot) (*manifest.List, error) {
		switch {
		case s == d.scan.Snapshot:
			return d.scan.List, nil
		case s.ID == d.saved.SnapshotID:
			return d.saved.list(), nil
		}
		list, err := d.scan.Reader.List(ctx, s)
		if store.IsPassing(err) {
			return nil, err
		}
		return list, nil
	})
	byID := map[int64]*manifest.List{}
	for i, list := range lists {
		byID[snapshots[i].ID] = list
	}
	return byID, err
}

// list stands in for the manifest list of the ledger's snapshot.
func (l *ledger) list() *manifest.List {
	list := &manifest.List{}
	for location, entries := range l.Manifests {
		list.Files = append(list.Files, &manifest.File{Location: location, HasDeletes: true, LiveFiles: int64(len(entries))})
	}
	return list
}

// replayCommit gives each delete that a commit adds the oldest date of those that it may have taken in.
func (d *Dater) replayCommit(ctx context.Context, commit *meta.Snapshot, before, after []*manifest.File) error {
	dropped, written := without(before, after), without(after, before)
	if err := d.read(ctx, slices.Concat(dropped, written)); err != nil {
		return err
	}
	was, is := d.entriesIn(dropped), d.entriesIn(written)
	gone, err := d.sourcesOf(ctx, missingFrom(is, was))
	if err != nil {
		return err
	}
	superseded, err := d.supersededBy(ctx, commit, before)
	if err != nil {
		return err
	}
	for _, e := range missingFrom(was, is) {
		if d.dates[e.ID].Ms != 0 || e.NamedMs != 0 || e.IsEquality && (!isReplace(commit) || e.Sequence != commit.SequenceNumber) {
			continue
		}
		inherited := gone.of(e)
		if e.IsVector || isReplace(commit) {
			inherited = scan.Earlier(inherited, superseded.of(e))
		}
		if isReplace(commit) && inherited.Ms == 0 { // It has followed its rows to another data file.
			inherited = gone.oldest
		}
		if inherited.Ms != 0 || e.Sequence == commit.SequenceNumber {
			d.dates[e.ID] = scan.Earlier(timeOf(commit), inherited)
		}
	}
	d.forget(dropped)
	return nil
}

// supersededBy returns what a commit may have taken in without removing it: position delete files if
// it writes vectors, and any shared delete if it is a replace.
func (d *Dater) supersededBy(ctx context.Context, commit *meta.Snapshot, before []*manifest.File) (*sources, error) {
	if !isReplace(commit) && (d.scan.Metadata.FormatVersion < 3 || commit.SequenceNumber > d.history.onlyVectorsAfter) {
		return newSources(), nil
	}
	if err := d.read(ctx, before); err != nil {
		return nil, err
	}
	live := d.entriesIn(before)
	d.history.noteDeletesOf(d.scan.Metadata.Parent(commit), live)
	return d.sourcesOf(ctx, slices.DeleteFunc(live, func(e entry) bool { return e.IsVector || e.IsEquality && !isReplace(commit) }))
}

func (d *Dater) sourcesOf(ctx context.Context, entries []entry) (*sources, error) {
	all := newSources()
	for _, e := range entries {
		date, err := d.dateOf(ctx, e)
		if err != nil {
			return nil, err
		}
		all.add(e, date)
	}
	return all, nil
}

// forget frees manifests that the replay has passed, so that it holds about one snapshot's.
func (d *Dater) forget(manifests []*manifest.File) {
	for _, f := range without(manifests, d.scan.List.Files) {
		if _, isSaved := d.saved.Manifests[f.Location]; !isSaved {
			delete(d.manifests, f.Location)
		}
	}
}

// without returns the delete manifests that another list lacks.
func without(manifests, other []*manifest.File) []*manifest.File {
	isInOther := map[string]bool{}
	for _, f := range other {
		if f.HasDeletes {
			isInOther[f.Location] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(manifests), func(f *manifest.File) bool { return !f.HasDeletes || isInOther[f.Location] })
}

// missingFrom returns those of some entries that others lack.
func missingFrom(others, entries []entry) []entry {
	isInOthers := make(map[uint64]bool, len(others))
	for _, e := range others {
		isInOthers[e.ID] = true
	}
	return slices.DeleteFunc(slices.Clone(entries), func(e entry) bool { return isInOthers[e.ID] })
}
