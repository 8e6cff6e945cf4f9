package keyed

import (
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
)

// settler is the last pass of a merge, which leaves each key one record at most. A record
// that is not settled is called fresh.
type settler struct {
	*Merge
	shape *shape
	out   *output
	log   *changeWriter // nil without a changelog

	folder *folder // nil unless the engine folds
	// takenKeys is that of olderValues, and freshKeys the count that it goes by.
	takenKeys *roaring64.Bitmap
	freshKeys uint64
	steps     reduction
}

func (s *settler) reduction() reduction {
	s.steps = reduction{lone: s.out.copyRange, several: picker{s.Rules, s.shape, s.out}.reduce, outputs: []*output{s.out}}
	if s.Rules.Engine.Folds() {
		s.folder = newFolder(s.Merge, s.shape, s.out)
		s.steps.several = s.folder.reduce
	}
	if s.hasSettledRecords() {
		s.steps.several = s.settle
	}
	if s.Lookup != nil || s.log != nil {
		s.steps.lone = s.settleLone
	}
	if s.log != nil {
		s.steps.outputs = append(s.steps.outputs, s.log.output)
	}
	return s.steps
}

// settleLone copies stretches of settled records, and settles the fresh ones between them.
func (s *settler) settleLone(first record, end int, rowBytes int64) error {
	var versions [1]record
	for r := first; r.row < end; r.row++ {
		if s.shape.isSettled(r) {
			continue
		}
		if err := s.copySettled(first, r.row, rowBytes); err != nil {
			return err
		}
		first.row, versions[0] = r.row+1, r
		if err := s.settle(versions[:]); err != nil {
			return err
		}
		if err := s.steps.keyDone(rowBytes); err != nil {
			return err
		}
	}
	return s.copySettled(first, end, rowBytes)
}

func (s *settler) copySettled(first record, end int, rowBytes int64) error {
	if first.row == end {
		return nil
	}
	return s.out.copyRange(first, end, rowBytes)
}

// settle merges a key's fresh records with its newest settled one.
func (s *settler) settle(versions []record) error {
	fresh, before := s.shape.split(versions)
	if len(fresh) == 0 {
		s.out.copyOne(before)
		return nil
	}
	isTaken := s.takenKeys != nil && s.takenKeys.Contains(s.freshKeys)
	s.freshKeys++
	switch {
	case s.Rules.Engine == FirstRow && before.exists(): // whatever the sequence numbers say, readers have seen it
		s.out.copyOne(before)
		return nil
	case isTaken:
		return nil
	case before.exists():
		fresh = append(fresh, before)
	}
	after, err := s.merge(fresh)
	if err == nil && s.log != nil {
		s.log.note(before, after)
	}
	return err
}

// split reuses the space of versions. It returns no record if none is settled.
func (s *shape) split(versions []record) (fresh []record, newestSettled record) {
	fresh = versions[:0]
	for _, r := range versions {
		switch {
		case !s.isSettled(r):
			fresh = append(fresh, r)
		case !newestSettled.exists() || r.number(s.age) < newestSettled.number(s.age):
			newestSettled = r
		}
	}
	return fresh, newestSettled
}

// thin leaves the versions that count under Deduplicate, in their space.
func (s *shape) thin(versions []record) []record {
	kept, settled := s.split(versions)
	if len(kept) > 1 {
		kept = append(kept[:0], slices.MaxFunc(kept, s.compareVersions))
	}
	if settled.exists() {
		kept = append(kept, settled)
	}
	return kept
}

// merge gives the output a key's record. It returns that record, or none if the key is dropped.
func (s *settler) merge(versions []record) (record, error) {
	switch {
	case len(versions) == 1 && s.Lookup == nil: // Only a lookup makes a whole value of a single record.
		s.out.copyOne(versions[0])
		return versions[0], nil
	case s.folder != nil:
		return s.folder.foldToRecord(versions)
	}
	winner, err := picker{s.Rules, s.shape, s.out}.pick(versions)
	if winner.exists() {
		s.out.copyOne(winner)
	}
	return winner, err
}

// foldedRun marks a record that is in an output, and not in one of the runs of a pass.
const foldedRun = -1

// foldToRecord returns the record that it adds to the output, which is valid until that
// is flushed, or none.
func (f *folder) foldToRecord(versions []record) (record, error) {
	f.out.gather()
	row := f.out.batch.Rows
	if err := f.reduce(versions); err != nil || f.out.batch.Rows == row {
		return record{}, err
	}
	return record{f.out.batch, row, foldedRun}, nil
}
