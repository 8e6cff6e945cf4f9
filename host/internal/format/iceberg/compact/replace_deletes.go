package compact

import (
	"fmt"
	"slices"

	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/table"
)

// settledFile is a data file that stays, and needs none of the scanned shared deletes any more.
// Its entry does not change, so equality deletes that came after the scan still apply to it.
type settledFile struct {
	*table.File
	// replacement has all its deleted rows. It is nil if the delete file that names it has them, or there are none.
	replacement *manifest.DataFile
}

// settledEarlier is what a job's earlier commits have done for a later one, which may drop the deletes that they share.
type settledEarlier struct {
	files map[string]*table.File
	// snapshotID is the last of those commits, or 0 if they had nothing to publish.
	snapshotID int64
}

// settle takes the result of a deletes-only group.
func (r *replace) settle(done table.Rewritten) error {
	files := map[string]*settledFile{}
	for _, f := range done.Group.Files {
		files[f.Location] = &settledFile{File: f}
		r.settled[f.Location] = files[f.Location]
	}
	for _, entry := range deleteEntries(done.Outputs) {
		f := files[entry.Referenced]
		if f == nil || f.replacement != nil {
			return fmt.Errorf("%s has deletes of %s, which is not in its group or has others too", entry.Location, entry.Referenced)
		}
		if own, hasVector := r.Deletes.ScopedTo(f.File); hasVector && entry.Rows < own[0].Rows {
			return fmt.Errorf("the new deletion vector of %s has %d rows, and the old one %d", f.Location, entry.Rows, own[0].Rows)
		}
		entry.Partition = f.Partition
		f.replacement = &entry
		r.replacements = append(r.replacements, entry)
	}
	return nil
}

// rememberSettled is for after a commit that has landed as that snapshot, or that had nothing to publish.
func (r *replace) rememberSettled(snapshotID int64) {
	if len(r.settled) == 0 {
		return
	}
	if r.earlier.files == nil {
		r.earlier.files = map[string]*table.File{}
	}
	for location, f := range r.settled {
		r.earlier.files[location] = f.File
	}
	if snapshotID != 0 {
		r.earlier.snapshotID = snapshotID
	}
}

// isSuperseded reports whether a file's replacement takes in a delete. A position delete file that has
// arrived since the scan may stay beside it. A second vector may not, so its rows are carried over.
func (r *replace) isSuperseded(d *scan.DeleteFile) bool {
	f := r.settled[d.Referenced]
	return f != nil && f.replacement != nil && (r.Metadata.FormatVersion > 2 || r.manifests.scanned[d.DeleteID] != nil)
}

// withNewVectors returns those of a deletes-only group's files whose replacement is a vector.
func (r *replace) withNewVectors(group table.Group) []*table.File {
	return slices.DeleteFunc(slices.Clone(group.Files), func(f *table.File) bool {
		return r.Metadata.FormatVersion < 3 || r.settled[f.Location].replacement == nil
	})
}

// asDeleteFile describes a new entry as a scan would.
func asDeleteFile(f manifest.DataFile) *scan.DeleteFile {
	return &scan.DeleteFile{
		DeleteID: scan.DeleteID{Location: f.Location, Blob: f.Vector}, Rows: f.Rows, Size: f.Size,
		Partition: f.Partition, IsVector: f.Vector.Size > 0, Referenced: f.Referenced,
	}
}
