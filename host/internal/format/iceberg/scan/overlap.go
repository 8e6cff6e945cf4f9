package scan

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"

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

// Overlaps returns those that await a repair in a head's history, newest first.
func (sc *Scanner) Overlaps(ctx context.Context, current *meta.Table, head *meta.Snapshot) (found []*Overlap, _ error) {
	for _, rewrite := range current.UncheckedRewrites(head) {
		if _, isHarmless := sc.harmless.Load(rewrite.ID); isHarmless {
			continue
		}
		switch overlap, err := sc.overlapOf(ctx, current, rewrite); {
		case manifest.IsLoss(err): // Nothing could be repaired, and the loss must not stop every job.
			sc.source.Log.Warn("cannot tell whether another engine's rewrite has missed equality deletes",
				"table", sc.source.Location(), "snapshot", rewrite.ID, "error", err)
		case err != nil:
			return nil, fmt.Errorf("looking at another engine's rewrite, snapshot %d: %w", rewrite.ID, err)
		case overlap == nil:
			sc.harmless.Store(rewrite.ID, true)
		default:
			found = append(found, overlap)
		}
	}
	sc.harmless.Range(func(id, _ any) bool {
		if current.Snapshot(id.(int64)) == nil {
			sc.harmless.Delete(id)
		}
		return true
	})
	return found, nil
}

// DescribeOverlap tells of the oldest that awaits a repair, or returns "".
func (sc *Scanner) DescribeOverlap(ctx context.Context, current *meta.Table, head *meta.Snapshot) (string, error) {
	found, err := sc.Overlaps(ctx, current, head)
	if len(found) == 0 {
		return "", err
	}
	return found[len(found)-1].String(), nil
}

// overlapOf returns nil for a harmless rewrite. The answer rests only on the rewrite and its ancestors.
func (sc *Scanner) overlapOf(ctx context.Context, current *meta.Table, rewrite *meta.Snapshot) (*Overlap, error) {
	s, err := sc.StartAt(current, table.ScanOptions{SnapshotID: &rewrite.ID})
	if err != nil {
		return nil, err
	}
	s.Reader.Keep = walkBytes // The outputs are read again once the key columns are known.
	if s.List, err = s.Reader.List(ctx, rewrite); err != nil {
		return nil, err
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
	live, err := ReadDeletes(ctx, s.Reader, s.Layout, s.Layout, s.List.Files)
	if err != nil {
		return nil, err
	}
	isLive := map[DeleteID]bool{}
	for _, d := range slices.Concat(live...) {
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

// eachOutput visits the data files that the scanned snapshot has added.
func (s *Scan) eachOutput(ctx context.Context, visit func(*table.File)) error {
	for _, listed := range s.List.Files {
		if !HasLiveData(listed) || listed.SnapshotID != s.Snapshot.ID {
			continue
		}
		m, err := s.Reader.Open(ctx, listed, s.Layout)
		if err != nil {
			return err
		}
		err = m.EachLive(func(e *manifest.Entry) error {
			if e.SnapshotID == s.Snapshot.ID {
				visit(s.newFile(m, e, nil))
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// droppedSince returns the equality deletes above a sequence number that maintd has dropped
// up to the scanned snapshot, the last dropped first.
func (s *Scan) droppedSince(ctx context.Context, sequence int64) (dropped []*DeleteFile, _ error) {
	for _, drop := range s.Metadata.Ancestry(s.Snapshot) {
		if drop.SequenceNumber <= sequence || !drop.IsOurEqualityDrop() {
			continue
		}
		list, err := s.Reader.List(ctx, drop)
		if err != nil {
			return nil, err
		}
		found := make([][]*DeleteFile, len(list.Files))
		hasDropped := func(f *manifest.File) bool { return f.HasDeletes && f.SnapshotID == drop.ID && f.DeletedFiles > 0 }
		err = EachManifest(ctx, s.Reader, s.Layout, list.Files, hasDropped, func(i int, m *manifest.Manifest) error {
			return m.EachRemoved(func(e *manifest.Entry) error {
				if e.Content != manifest.EqualityDeletes || e.Sequence <= sequence {
					return nil
				}
				d, err := newDeleteFile(m, e, s.Layout)
				found[i] = append(found[i], d)
				return err
			})
		})
		if err != nil {
			return nil, err
		}
		dropped = append(dropped, slices.Concat(found...)...)
	}
	return dropped, nil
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
