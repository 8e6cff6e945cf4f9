package compact

import (
	"context"
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/iceberg/commit"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/table"
)

// conflicts gathers the groups that cannot be committed, with repetitions, and the first reason.
type conflicts struct{ table.GroupConflict }

func (c *conflicts) add(group int, format string, args ...any) {
	if c.Err == nil {
		c.Err = fault.Conflictf(format, args...)
	}
	c.Groups = append(c.Groups, group)
}

// inputSearch is where the inputs of a replace were found in some data manifests.
type inputSearch struct {
	manifests []*manifest.File
	inputs    []scan.EntryPosition
	staying   []*table.File             // and are not settled
	missing   map[*table.File]string    // files of the groups that are not live exactly once, and why
	needed    map[*scan.DeleteFile]bool // scanned deletes that apply to the files that stay
}

// findInputs finds the inputs in the parent. Manifests of later files hold nothing
// that matters here, so a streaming writer's commits cause no new search.
func (r *replace) findInputs(ctx context.Context, a *commit.Attempt, found *conflicts) error {
	manifests := slices.DeleteFunc(slices.Clone(a.List.Files), func(m *manifest.File) bool {
		return !scan.HasLiveData(m) || m.AddsOnlyAfter(r.Snapshot.SequenceNumber)
	})
	same := func(a, b *manifest.File) bool { return a.Location == b.Location }
	if r.search != nil && slices.EqualFunc(r.search.manifests, manifests, same) {
		return nil
	}
	// If there are no deletes that could become obsolete, it is enough to find the inputs in what was read.
	hasDeletes := len(r.Deletes.All) > 0
	if !hasDeletes {
		r.search = r.searchInputs(manifests)
	}
	if hasDeletes || len(r.search.missing) > 0 {
		r.search = nil
		if err := r.manifests.readData(ctx, a, manifests); err != nil {
			return err
		}
		r.search = r.searchInputs(manifests)
	}
	for i, group := range r.groups {
		for _, f := range group.Group.Files {
			if why := r.search.missing[f]; why != "" {
				found.add(i, "%s was %s meanwhile", f.Location, why)
			}
		}
	}
	return nil
}

func (r *replace) searchInputs(manifests []*manifest.File) *inputSearch {
	s := &inputSearch{manifests: manifests, missing: map[*table.File]string{}}
	live := make(map[*table.File]int, len(r.inputs))
	var settled []*table.File
	for _, m := range manifests {
		for _, f := range r.manifests.data[m.Location] {
			input, now, earlier := r.inputs[f.Location], r.settled[f.Location], r.earlier.files[f.Location]
			switch {
			case input != nil && isSameFile(input, f):
				s.inputs = append(s.inputs, scan.EntryOf(f).EntryPosition)
				live[input]++
			case now != nil && isSameFile(now.File, f):
				settled = append(settled, f)
				live[now.File]++
			case earlier != nil && isSameFile(earlier, f):
				settled = append(settled, f)
			default:
				s.staying = append(s.staying, f)
			}
		}
	}
	for _, group := range r.groups {
		for _, f := range group.Group.Files {
			if live[f] == 0 {
				s.missing[f] = "removed or rewritten by another commit"
			} else if live[f] > 1 {
				s.missing[f] = "added to the table a second time"
			}
		}
	}
	s.needed = r.Deletes.ApplyingTo(s.staying).Has
	for _, f := range settled {
		own, _ := r.Deletes.ScopedTo(f)
		for _, d := range own {
			s.needed[d] = true // unless it is superseded
		}
	}
	return s
}

// isSameFile is false for a file that was removed and added again, later or in another partition.
func isSameFile(a, b *table.File) bool {
	return a == b || a.MinSequence == b.MinSequence && a.Size == b.Size &&
		manifest.PartitionKey(a.Partition) == manifest.PartitionKey(b.Partition)
}

// checkDisputes sets isDisputed, and finds the inputs that have deletes which only some readers apply.
func (r *replace) checkDisputes(ctx context.Context, a *commit.Attempt, deletes []*scan.DeleteFile, found *conflicts) (err error) {
	r.isDisputed, err = scan.HasDisputedEntries(ctx, a.Reader, a.List.Files, r.search.staying, deletes)
	if err != nil || !r.isDisputed {
		return err
	}
	disputed, err := scan.ReadDisputedDeletes(ctx, a.Reader, a.Layout, a.List.Files, deletes)
	if err != nil {
		return err
	}
	for i, group := range r.groups {
		for _, f := range group.Group.Files {
			if disputed.MayCover(f) {
				found.add(i, "readers disagree on the deletes that %s now has", f.Location)
			}
		}
	}
	return nil
}

// checkSpecs finds the outputs whose partition spec is gone. Expiry may remove one
// that no file has yet.
func (r *replace) checkSpecs(a *commit.Attempt, found *conflicts) {
	for i, group := range r.groups {
		for _, f := range group.files {
			if id := f.Partition.Spec.ID; a.Layout.Specs[id] == nil {
				found.add(i, "partition spec %d, which the rewritten files have, was removed from the table meanwhile", id)
			}
		}
	}
}

// checkNewDeletes finds the deletes, new since the scan, that would apply differently to a group's
// outputs than to its inputs.
func (r *replace) checkNewDeletes(arrived []*scan.DeleteFile, found *conflicts) error {
	var positions, equalities []*scan.DeleteFile
	for _, d := range arrived {
		if d.IsEquality {
			equalities = append(equalities, d)
		} else {
			positions = append(positions, d)
		}
	}
	index := scan.NewDeleteIndex(positions)
	for i, group := range r.groups {
		for _, f := range group.Group.Files {
			if problem := index.Find(f, nil).Problem; problem != "" {
				found.add(i, "rows of %s may have been deleted meanwhile, and that cannot be carried over: %s", f.Location, problem)
			}
		}
	}
	if len(equalities) == 0 {
		return nil
	}
	lacking := map[*scan.DeleteFile]bool{}
	for _, d := range equalities {
		for _, key := range d.Keys {
			_, existed, err := r.Layout.Column(key.ID)
			if err != nil {
				return err
			}
			_, written := r.Layout.Schema.Names[key.ID]
			lacking[d] = lacking[d] || existed && !written
		}
	}
	for i, group := range r.groups {
		if len(group.files) > 0 {
			r.checkEqualities(i, equalities, lacking, found)
		}
	}
	return nil
}

func (r *replace) checkEqualities(i int, deletes []*scan.DeleteFile, lacking map[*scan.DeleteFile]bool, found *conflicts) {
	group := r.groups[i]
	from, to := map[string]bool{}, map[string]bool{}
	for _, f := range group.Group.Files {
		from[manifest.PartitionKey(f.Partition)] = true
	}
	for _, f := range group.files {
		to[manifest.PartitionKey(f.Partition)] = true
	}
	for _, d := range deletes {
		isGlobal, isLater := d.Scope == scan.GlobalScope, !group.Group.FreshSequence && d.Sequence > r.Snapshot.SequenceNumber
		onSomeOutput := isLater && (isGlobal || to[d.Scope])
		onAllOutputs := onSomeOutput && (isGlobal || len(to) == 1)
		onAllInputs := isLater && (isGlobal || len(from) == 1 && from[d.Scope])
		if !onSomeOutput && !isGlobal && !from[d.Scope] || onAllInputs && onAllOutputs && !lacking[d] {
			continue
		}
		for _, f := range group.Group.Files {
			onInput := d.Sequence > f.MinSequence && (isGlobal || d.Scope == manifest.PartitionKey(f.Partition))
			switch {
			case onSomeOutput && lacking[d]:
				found.add(i, "the equality deletes in %s compare a column that the rewritten files lack", d.Location)
			case (onInput && !onAllOutputs || !onInput && onSomeOutput) && d.MayMatch(f):
				found.add(i, "the equality deletes in %s arrived meanwhile, and apply differently to %s and to its replacement, "+
					"which has another partition spec or sequence number", d.Location, f.Location)
			default:
				continue
			}
			return
		}
	}
}
