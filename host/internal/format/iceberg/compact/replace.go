package compact

import (
	"context"
	"fmt"
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/parallel"
	"maintd/host/internal/format/iceberg/commit"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/table"
)

// replace is the operation that swaps data files for others with the same rows, gives files
// that stay new deletes for their old ones, and drops the deletes that nothing needs then.
// The outputs take the scanned
// snapshot's sequence number, so that later equality deletes apply to them as they
// did to the inputs. Later position deletes are carried over.
type replace struct {
	*compaction
	groups []*rewrittenGroup
	inputs map[string]*table.File
	// settled has the files of the deletes-only groups, and replacements their new deletes.
	settled      map[string]*settledFile
	replacements []manifest.DataFile
	// swapped counts the data files, and changes also the latest attempt's deletes.
	swapped, changes commit.Summary

	// isDisputed says that the latest attempt's parent has entries on which readers disagree.
	isDisputed bool

	// What one attempt wrote or worked out, the next one reuses.
	added   []*manifest.File
	search  *inputSearch
	remover commit.EntryRemover
	carrier deleteCarrier
}

type rewrittenGroup struct {
	table.Rewritten
	files []manifest.DataFile // for each output, unless the group is deletes-only
}

func (c *compaction) newReplace(ctx context.Context, rewritten []table.Rewritten, origin table.Origin) (*replace, error) {
	if c.manifests == nil {
		c.manifests = newManifestCache(c.Scan)
	}
	r := &replace{
		compaction: c, inputs: map[string]*table.File{}, settled: map[string]*settledFile{},
		swapped: commit.Summary{Operation: "replace", Origin: origin},
	}
	isTaken := map[string]bool{}
	r.remover.Erased = map[string]bool{}
	for _, done := range rewritten {
		for _, location := range done.Group.Erase {
			r.remover.Erased[location] = true
		}
		for _, f := range done.Group.Files {
			if isTaken[f.Location] {
				return nil, fmt.Errorf("%s is in two groups", f.Location)
			}
			isTaken[f.Location] = true
		}
		group := &rewrittenGroup{Rewritten: done}
		r.groups = append(r.groups, group)
		var err error
		if done.Group.DeletesOnly {
			err = r.settle(done)
		} else {
			err = r.swap(ctx, group)
		}
		if err != nil {
			return nil, err
		}
	}
	return r, nil
}

// swap takes a group whose data was rewritten.
func (r *replace) swap(ctx context.Context, group *rewrittenGroup) error {
	for _, f := range group.Group.Files {
		r.inputs[f.Location] = f
		r.swapped.RemoveFile(f.Partition, f.Rows, f.Size)
	}
	partition := r.partitionOf(group.Group)
	for _, written := range group.Outputs {
		file := r.output.dataFile(partition, written)
		if routed, ok := written.Tag.(*table.Partition); ok {
			file.Partition = routed
		}
		file.SortOrderID = r.Layout.OrderID(group.Group.Sort)
		group.files = append(group.files, file)
		r.swapped.AddFile(file.Partition, file.Rows, file.Size)
	}
	return r.checkRowCount(ctx, group.Rewritten)
}

func (r *replace) Summary() commit.Summary { return r.changes }

func (r *replace) Apply(ctx context.Context, a *commit.Attempt) ([]*manifest.File, error) {
	deletes, err := r.check(ctx, a)
	if err != nil {
		return nil, err
	}
	entries := commit.EntrySet{}
	for _, place := range r.search.inputs {
		entries.Add(place)
	}
	r.changes = r.swapped.Clone()
	for _, d := range deletes {
		if r.isObsolete(d) {
			entries.Add(d.EntryPosition)
			r.changes.RemoveDelete(d)
		}
	}
	if len(entries) == 0 && len(r.replacements) == 0 {
		return nil, commit.ErrNothingToDo
	}

	var remaining, carried []*manifest.File
	writes := []func(context.Context) error{
		func(ctx context.Context) (err error) {
			remaining, err = r.remover.Apply(ctx, a, entries)
			return err
		},
		func(ctx context.Context) (err error) {
			carried, err = r.carrier.publish(ctx, r, a)
			return err
		},
	}
	if r.added == nil {
		writes = append(writes, func(ctx context.Context) error { return r.addOutputs(ctx, a) })
	}
	err = parallel.Range(ctx, len(writes), len(writes), func(ctx context.Context, i int) error { return writes[i](ctx) })
	return slices.Concat(r.added, carried, remaining), err
}

// check finds conflicts, follows the position deletes that arrived, and returns the
// parent's deletes.
func (r *replace) check(ctx context.Context, a *commit.Attempt) ([]*scan.DeleteFile, error) {
	switch {
	case !a.Base.DescendsFrom(a.Parent, r.Snapshot.ID):
		return nil, notAnAncestor(r.Snapshot.ID, a.Branch)
	case r.earlier.snapshotID != 0 && !a.Base.DescendsFrom(a.Parent, r.earlier.snapshotID):
		return nil, notAnAncestor(r.earlier.snapshotID, a.Branch)
	case len(r.inputs) > 0 && r.Snapshot.FirstRowID == nil && a.Parent.FirstRowID != nil:
		return nil, fault.Conflictf("the first commit since the upgrade to format version 3 has given the rows ids, which the rewritten files lack; run again")
	}
	deletes, err := r.manifests.liveDeletes(ctx, a)
	if err != nil {
		return nil, err
	}
	var found conflicts
	if err := r.findInputs(ctx, a, &found); err != nil {
		return nil, err
	}
	if err := r.checkDisputes(ctx, a, deletes, &found); err != nil {
		return nil, err
	}
	r.checkSpecs(a, &found)
	arrived := r.carrier.unseen(a, r.manifests, deletes)
	if err := r.checkNewDeletes(arrived, &found); err != nil {
		return nil, err
	}
	if len(found.Groups) > 0 {
		slices.Sort(found.Groups)
		found.Groups = slices.Compact(found.Groups)
		return nil, &found.GroupConflict
	}
	return deletes, r.carrier.follow(ctx, r, arrived, r.arrivalDate(a))
}

// isObsolete reports whether nothing needs a delete after the commit. A delete that
// arrived since the scan, or that other readers may apply to other files, is obsolete only if it names an input.
func (r *replace) isObsolete(d *scan.DeleteFile) bool {
	if r.isSuperseded(d) {
		return true
	}
	if scanned := r.manifests.scanned[d.DeleteID]; scanned != nil && !r.isDisputed {
		return !slices.ContainsFunc(scanned, func(d *scan.DeleteFile) bool { return r.search.needed[d] })
	}
	_, isInputs := r.inputs[d.Referenced]
	return isInputs
}

func (r *replace) addOutputs(ctx context.Context, a *commit.Attempt) (err error) {
	w := a.ManifestWriter(ctx)
	for _, group := range r.groups {
		sequence := r.Snapshot.SequenceNumber
		if group.Group.FreshSequence {
			sequence = manifest.InheritSequence
		}
		for _, f := range group.files {
			if err := w.Add(f, sequence); err != nil {
				return err
			}
		}
	}
	r.added, err = w.Close()
	return err
}

func notAnAncestor(snapshotID int64, branch string) error {
	return fault.Conflictf("snapshot %d is not in the retained history of branch %q: it was rolled back, expired, or never on it",
		snapshotID, branch)
}
