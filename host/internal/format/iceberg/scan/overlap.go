package scan

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/base/text"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/table"
)

// Overlap is a rewrite by another engine that has lost equality deletes.
//
// Such an engine gives its outputs the sequence number of the snapshot that it started from, and counts on
// later equality deletes to apply to them. If maintd has meanwhile turned those into position deletes on
// the inputs, nothing deletes the rows any more. Java looks for new deletes in no replace snapshot.
type Overlap struct {
	Rewrite *meta.Snapshot
	// Start is the lowest data sequence number of the outputs.
	Start int64
	// Outputs are the locations of the files that the deletes may match.
	Outputs []string
	// Deletes were dropped while the rewrite ran. Their positions are among a manifest's removed entries.
	Deletes []*DeleteFile
}

func (o *Overlap) String() string {
	return fmt.Sprintf("deleted rows may be back: snapshot %d is another engine's rewrite, which missed %s that maintd compacted while it ran",
		o.Rewrite.ID, text.Count(len(o.Deletes), "equality delete file"))
}

// RewriteCheck is what a head's history shows of other engines' rewrites.
type RewriteCheck struct {
	// Overlaps await a repair, and are newest first. Callers share them, and must not change them.
	Overlaps []*Overlap
	// Unreadable are the rewrites that may have missed more deletes than could be found, newest first.
	Unreadable []*meta.Snapshot
	// Lost has the missing or damaged manifest lists and manifests that are the cause, by location.
	Lost map[string]error
}

// CheckRewrites looks at the rewrites that no snapshot vouches for. A lost file does not stop it, and makes
// a repair due only once, for the deletes that can still be found.
func (sc *Scanner) CheckRewrites(ctx context.Context, current *meta.Table, head *meta.Snapshot) (RewriteCheck, error) {
	check := RewriteCheck{Lost: map[string]error{}}
	for _, rewrite := range current.UncheckedRewrites(head) {
		overlap, lost, err := sc.cachedOverlap(ctx, current, rewrite)
		if err != nil {
			return RewriteCheck{}, fmt.Errorf("looking at another engine's rewrite, snapshot %d: %w", rewrite.ID, err)
		}
		if len(lost) > 0 {
			sc.source.Log.Warn("cannot tell which equality deletes another engine's rewrite has missed, if any",
				"table", sc.source.Location(), "snapshot", rewrite.ID, "error", lost[slices.Min(slices.Collect(maps.Keys(lost)))])
			check.Unreadable = append(check.Unreadable, rewrite)
			maps.Copy(check.Lost, lost)
			if current.IsPartlyRepaired(head, rewrite) {
				continue
			}
		}
		if overlap != nil {
			check.Overlaps = append(check.Overlaps, overlap)
		}
	}
	sc.overlaps.Range(func(id, _ any) bool {
		if current.Snapshot(id.(int64)) == nil {
			sc.overlaps.Delete(id)
		}
		return true
	})
	return check, nil
}

// cachedOverlap keeps no answer that a lost file has left incomplete, since the file may be put back.
func (sc *Scanner) cachedOverlap(ctx context.Context, current *meta.Table, rewrite *meta.Snapshot) (*Overlap, map[string]error, error) {
	if known, ok := sc.overlaps.Load(rewrite.ID); ok {
		return known.(*Overlap), nil, nil
	}
	s, err := sc.StartAt(current, table.ScanOptions{SnapshotID: &rewrite.ID})
	if err != nil {
		return nil, nil, err
	}
	search := &overlapSearch{Scan: s, lost: map[string]error{}}
	overlap, err := search.find(ctx)
	if err == nil && len(search.lost) == 0 {
		sc.overlaps.Store(rewrite.ID, overlap)
	}
	return overlap, search.lost, err
}

// ForgetOverlaps is for a repair, which needs the manifests that an Overlap was read from. They may have gone since.
func (sc *Scanner) ForgetOverlaps() {
	sc.overlaps.Range(func(id, overlap any) bool {
		if overlap.(*Overlap) != nil {
			sc.overlaps.Delete(id)
		}
		return true
	})
}

// Describe tells of the oldest overlap, or returns "".
func (check RewriteCheck) Describe() string {
	if len(check.Overlaps) == 0 {
		return ""
	}
	return check.Overlaps[len(check.Overlaps)-1].String()
}

// DescribeOverlap tells of the oldest that awaits a repair, or returns "".
func (sc *Scanner) DescribeOverlap(ctx context.Context, current *meta.Table, head *meta.Snapshot) (string, error) {
	check, err := sc.CheckRewrites(ctx, current, head)
	return check.Describe(), err
}

// overlapSearch is a scan of another engine's rewrite that goes on past missing and damaged files.
type overlapSearch struct {
	*Scan
	mutex sync.Mutex
	lost  map[string]error // by location
}

// noteListLoss takes the outcome of reading a snapshot's list, and returns any error that is no loss.
func (s *overlapSearch) noteListLoss(ctx context.Context, owner *meta.Snapshot, failure error) error {
	if failure == nil {
		return nil
	}
	_, cause := s.Reader.Manifests(ctx, owner) // Unlike List, it tells damage from a failure of storage.
	return s.noteLoss(owner.ManifestList, failure, cause)
}

// noteManifestLoss does the same for a manifest.
func (s *overlapSearch) noteManifestLoss(ctx context.Context, listed *manifest.File, failure error) error {
	if failure == nil {
		return nil
	}
	_, cause := s.Reader.EachReference(ctx, listed, func(manifest.Reference) error { return nil })
	return s.noteLoss(listed.Location, failure, cause)
}

func (s *overlapSearch) noteLoss(location string, failure, cause error) error {
	if !manifest.IsLoss(failure) && !manifest.IsLoss(cause) {
		return failure
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.lost[location] = failure
	return nil
}

// find returns nil if it finds no missed deletes. The answer rests only on the rewrite and its ancestors.
func (s *overlapSearch) find(ctx context.Context) (_ *Overlap, err error) {
	rewrite := s.Snapshot
	s.Reader.Keep = walkBytes // The outputs are read again once the key columns are known.
	if s.List, err = s.Reader.List(ctx, rewrite); err != nil {
		return nil, s.noteListLoss(ctx, rewrite, err)
	}
	o := &Overlap{Rewrite: rewrite, Start: rewrite.SequenceNumber}
	if err := s.eachOutput(ctx, func(f *table.File) { o.Start = min(o.Start, f.MinSequence) }); err != nil {
		return nil, err
	}
	dropped, err := s.droppedSince(ctx, o.Start)
	if err != nil || len(dropped) == 0 {
		return nil, err
	}
	// A rewrite with several commits can go on after a repair.
	live, err := s.equalityDeletes(ctx, s.List, HasLiveDeletes, (*manifest.Manifest).EachLive, o.Start)
	if err != nil {
		return nil, err
	}
	isLive := map[DeleteID]bool{}
	for _, d := range live {
		isLive[d.Original()] = true
	}
	s.Deletes = NewDeleteIndex(slices.DeleteFunc(dropped, func(d *DeleteFile) bool { return isLive[d.Original()] }))
	if s.keyColumns, err = s.Deletes.keyColumns(s.Layout); err != nil {
		return nil, err
	}
	var outputs []*table.File
	err = s.eachOutput(ctx, func(f *table.File) {
		if f.DeleteFiles > 0 {
			outputs = append(outputs, f)
			o.Outputs = append(o.Outputs, f.Location)
		}
	})
	if err != nil || len(outputs) == 0 {
		return nil, err
	}
	applying := s.Deletes.ApplyingTo(outputs)
	o.Deletes = slices.DeleteFunc(slices.Clone(s.Deletes.All), func(d *DeleteFile) bool { return !applying.Has[d] })
	return o, nil
}

// eachOutput visits the data files that the rewrite has added.
func (s *overlapSearch) eachOutput(ctx context.Context, visit func(*table.File)) error {
	for _, listed := range s.List.Files {
		if !HasLiveData(listed) || listed.SnapshotID != s.Snapshot.ID {
			continue
		}
		m, err := s.Reader.Open(ctx, listed, s.Layout)
		if err == nil {
			err = m.EachLive(func(e *manifest.Entry) error {
				if e.SnapshotID == s.Snapshot.ID {
					visit(s.newFile(m, e, nil))
				}
				return nil
			})
		}
		if err := s.noteManifestLoss(ctx, listed, err); err != nil {
			return err
		}
	}
	return nil
}

// droppedSince returns the equality deletes above a sequence number that maintd has dropped
// up to the rewrite, the last dropped first.
func (s *overlapSearch) droppedSince(ctx context.Context, sequence int64) (dropped []*DeleteFile, _ error) {
	for _, drop := range s.Metadata.Ancestry(s.Snapshot) {
		if drop.SequenceNumber <= sequence || !drop.IsOurEqualityDrop() {
			continue
		}
		list, err := s.Reader.List(ctx, drop)
		if err != nil {
			if err := s.noteListLoss(ctx, drop, err); err != nil {
				return nil, err
			}
			continue
		}
		hasDropped := func(f *manifest.File) bool { return f.HasDeletes && f.SnapshotID == drop.ID && f.DeletedFiles > 0 }
		found, err := s.equalityDeletes(ctx, list, hasDropped, (*manifest.Manifest).EachRemoved, sequence)
		if err != nil {
			return nil, err
		}
		dropped = append(dropped, found...)
	}
	return dropped, nil
}

// equalityDeletes returns those above a sequence number, among the entries that each visits in the wanted manifests.
// It takes nothing from a manifest that is damaged part of the way, as a repair must read that again.
func (s *overlapSearch) equalityDeletes(ctx context.Context, list *manifest.List, wanted func(*manifest.File) bool,
	each func(*manifest.Manifest, func(*manifest.Entry) error) error, sequence int64,
) ([]*DeleteFile, error) {
	found := make([][]*DeleteFile, len(list.Files))
	err := parallel.Range(ctx, ParallelReads, len(list.Files), func(ctx context.Context, i int) error {
		listed := list.Files[i]
		if !wanted(listed) {
			return nil
		}
		m, err := s.Reader.Open(ctx, listed, s.Layout)
		if err != nil {
			return s.noteManifestLoss(ctx, listed, err)
		}
		var deletes []*DeleteFile
		err = each(m, func(e *manifest.Entry) error {
			if e.Content != manifest.EqualityDeletes || e.Sequence <= sequence {
				return nil
			}
			d, err := newDeleteFile(m, e, s.Layout)
			deletes = append(deletes, d)
			return err
		})
		if err == nil {
			found[i] = deletes
		}
		return s.noteManifestLoss(ctx, listed, err)
	})
	return slices.Concat(found...), err
}

var (
	copyMark      = regexp.MustCompile(`-restored-[0-9a-f-]{36}(\.\w+)?$`)
	fileExtension = regexp.MustCompile(`\.\w+$`)
)

// Original identifies a delete file together with the copies that repairs make of it.
func (d *DeleteFile) Original() DeleteID {
	original := d.DeleteID
	original.Location = copyMark.ReplaceAllString(d.Location, "$1")
	return original
}

// NewCopyLocation names a copy beside the file.
func (d *DeleteFile) NewCopyLocation() string {
	original := d.Original().Location
	extension := fileExtension.FindString(original)
	return strings.TrimSuffix(original, extension) + "-restored-" + uuid.NewString() + extension
}
