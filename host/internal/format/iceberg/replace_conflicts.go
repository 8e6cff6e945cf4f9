package iceberg

import (
	"context"
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/table"
)

// conflicts gathers the groups that cannot be committed, and the first reason.
type conflicts struct {
	table.GroupConflict
	has map[int]bool
}

func (c *conflicts) add(group int, format string, args ...any) {
	if c.Err == nil {
		c.Err, c.has = fault.Conflictf(format, args...), map[int]bool{}
	}
	if !c.has[group] {
		c.has[group], c.Groups = true, append(c.Groups, group)
	}
}

// liveness is what some data manifests mean for a replace.
type liveness struct {
	manifests []*manifest.File
	inputs    []entryPlace
	missing   map[*table.File]string // inputs that are not live exactly once, and why
	needed    map[*deleteFile]bool   // scanned deletes that apply to the files that stay
}

// findInputs finds the inputs in the parent. Manifests of later files hold nothing
// that matters here, so a streaming writer's commits cause no new search.
func (r *replace) findInputs(ctx context.Context, a *attempt, found *conflicts) error {
	manifests := slices.DeleteFunc(slices.Clone(a.list.Files), func(m *manifest.File) bool {
		return !holdsData(m) || m.AddsOnlyAfter(r.snapshot.SequenceNumber)
	})
	same := func(a, b *manifest.File) bool { return a.Location == b.Location }
	if r.live != nil && slices.EqualFunc(r.live.manifests, manifests, same) {
		return nil
	}
	// Without deletes to judge, it is enough to find the inputs in what was read.
	hasDeletes := len(r.deletes.all) > 0
	if !hasDeletes {
		r.live = r.newLiveness(manifests)
	}
	if hasDeletes || len(r.live.missing) > 0 {
		r.live = nil
		if err := r.holdings.readData(ctx, a, manifests); err != nil {
			return err
		}
		r.live = r.newLiveness(manifests)
	}
	for i, group := range r.groups {
		for _, f := range group.Group.Files {
			if why := r.live.missing[f]; why != "" {
				found.add(i, "%s was %s meanwhile", f.Location, why)
			}
		}
	}
	return nil
}

func (r *replace) newLiveness(manifests []*manifest.File) *liveness {
	s := &liveness{manifests: manifests, missing: map[*table.File]string{}}
	var staying []*table.File
	live := make(map[*table.File]int, len(r.inputs))
	for _, m := range manifests {
		for _, f := range r.holdings.data[m.Location] {
			if in, ok := r.inputs[f.Location]; ok && isSameFile(in.File, f) {
				s.inputs = append(s.inputs, entryOf(f).entryPlace)
				live[in.File]++
			} else {
				staying = append(staying, f)
			}
		}
	}
	for _, in := range r.inputs {
		if live[in.File] == 0 {
			s.missing[in.File] = "removed or rewritten by another commit"
		} else if live[in.File] > 1 {
			s.missing[in.File] = "added to the table a second time"
		}
	}
	s.needed = r.deletes.applyingTo(staying).has
	return s
}

// isSameFile takes a file that was removed and added again, later or elsewhere, for
// another.
func isSameFile(a, b *table.File) bool {
	return a == b || a.MinSequence == b.MinSequence && a.Size == b.Size && manifest.PartitionKey(a.Partition) == manifest.PartitionKey(b.Partition)
}

// checkSpecs finds the outputs whose partition spec is gone. Expiry may remove one
// that no file has yet.
func (r *replace) checkSpecs(a *attempt, found *conflicts) {
	for i, group := range r.groups {
		for _, f := range group.files {
			if id := f.Partition.Spec.ID; a.layout.Specs[id] == nil {
				found.add(i, "partition spec %d, which the rewritten files have, was removed from the table meanwhile", id)
			}
		}
	}
}

// checkArrivals finds the deletes, new since the scan, that would treat a group's
// outputs otherwise than its inputs.
func (r *replace) checkArrivals(arrived []*deleteFile, found *conflicts) error {
	var positions, equalities []*deleteFile
	for _, d := range arrived {
		if d.isEquality {
			equalities = append(equalities, d)
		} else {
			positions = append(positions, d)
		}
	}
	index := newDeleteIndex(positions)
	for i, group := range r.groups {
		for _, f := range group.Group.Files {
			if problem := index.find(f, nil).problem; problem != "" {
				found.add(i, "rows of %s may have been deleted meanwhile, and that cannot be carried over: %s", f.Location, problem)
			}
		}
	}
	if len(equalities) == 0 {
		return nil
	}
	lacking := map[*deleteFile]bool{}
	for _, d := range equalities {
		for _, key := range d.keys {
			_, existed, err := r.layout.Column(key.id)
			if err != nil {
				return err
			}
			_, written := r.layout.Schema.Names[key.id]
			lacking[d] = lacking[d] || existed && !written
		}
	}
	for i := range r.groups {
		r.checkEqualities(i, equalities, lacking, found)
	}
	return nil
}

func (r *replace) checkEqualities(i int, deletes []*deleteFile, lacking map[*deleteFile]bool, found *conflicts) {
	group := r.groups[i]
	from, to := map[string]bool{}, map[string]bool{}
	for _, f := range group.Group.Files {
		from[manifest.PartitionKey(f.Partition)] = true
	}
	for _, f := range group.files {
		to[manifest.PartitionKey(f.Partition)] = true
	}
	for _, d := range deletes {
		isGlobal, isLater := d.scope == everywhere, !group.Group.FreshSequence && d.sequence > r.snapshot.SequenceNumber
		onSomeOutput := isLater && (isGlobal || to[d.scope])
		onAllOutputs := onSomeOutput && (isGlobal || len(to) == 1)
		onAllInputs := isLater && (isGlobal || len(from) == 1 && from[d.scope])
		if len(to) == 0 || !onSomeOutput && !isGlobal && !from[d.scope] || onAllInputs && onAllOutputs && !lacking[d] {
			continue
		}
		for _, f := range group.Group.Files {
			onInput := d.sequence > f.MinSequence && (isGlobal || d.scope == manifest.PartitionKey(f.Partition))
			switch {
			case onSomeOutput && lacking[d]:
				found.add(i, "the equality deletes in %s compare a column that the rewritten files lack", d.location)
			case (onInput && !onAllOutputs || !onInput && onSomeOutput) && d.mayMatch(f):
				found.add(i, "the equality deletes in %s arrived meanwhile, and apply differently to %s and to its replacement, "+
					"which has another partition spec or sequence number", d.location, f.Location)
			default:
				continue
			}
			return
		}
	}
}

// mayMatch reports whether metrics allow that a file has one of a delete's keys.
func (d *deleteFile) mayMatch(f *table.File) bool {
	p, possible := newProbe(f, d)
	p.sequence = 0
	return possible && newDeleteTree([]*deleteFile{d}).find(p, nil) > 0
}
