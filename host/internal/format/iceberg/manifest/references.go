package manifest

import (
	"context"
	"errors"
	"fmt"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/engine/avro"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/store"
	"maintd/host/internal/store/cache"
	"maintd/host/internal/table"
)

// ErrDamaged marks a file that storage delivered, and that is not what it should be.
var ErrDamaged = errors.New("it is damaged")

// IsLoss reports whether a file is missing or damaged, as opposed to storage having failed.
func IsLoss(err error) bool {
	return errors.Is(err, store.ErrNotFound) || errors.Is(err, ErrDamaged)
}

func damaged(ctx context.Context, location string, err error) error {
	if err != nil {
		cache.Reject(ctx, location)
	}
	switch {
	case err == nil:
		return nil
	case fault.ClassOf(err) == fault.Unsupported:
		return fmt.Errorf("%s: %w", location, err)
	default:
		return fmt.Errorf("%s: %w: %w", location, ErrDamaged, err)
	}
}

// Reference is a live entry as far as it can be read without the table's schemas and specs.
type Reference struct {
	Location, Format string
	Content          Content
	Rows, Size       int64
	// SummaryBytes is as in Entry.
	SummaryBytes int64
	// VectorOf is the data file of a deletion vector.
	VectorOf string
}

// Manifests returns a snapshot's manifests, also if it has them in place of a list. They
// can be given to EachReference, but cannot be listed again.
func (r *Reader) Manifests(ctx context.Context, snapshot *meta.Snapshot) (files []*File, err error) {
	if snapshot.ManifestList == "" {
		if snapshot.Manifests == nil {
			return nil, fault.Unsupportedf("snapshot %d has neither a manifest list nor manifests", snapshot.ID)
		}
		for _, location := range snapshot.Manifests {
			files = append(files, &File{
				Location: location, Length: table.Unknown, SpecID: table.Unknown, SnapshotID: table.Unknown,
				LiveFiles: table.Unknown, listedBy: snapshot,
			})
		}
		return files, nil
	}
	data, err := cache.Read(ctx, r.Store, snapshot.ManifestList, MaxBytes)
	if err != nil {
		return nil, err
	}
	file, err := r.parseUnnamed(snapshot.ManifestList, data, listModel())
	if err != nil {
		return nil, damaged(ctx, snapshot.ManifestList, err)
	}
	err = file.Each(func(record *avro.Record) error {
		f := describe(record, snapshot)
		f.stored = nil
		files = append(files, f)
		if f.Location == "" {
			return errors.New("a record lacks its manifest's path")
		}
		return nil
	})
	// A list that is cut after its header looks like that of an empty table.
	if total := snapshot.Summary["total-data-files"]; err == nil && len(files) == 0 && total != "" && total != "0" {
		err = fmt.Errorf("it lists no manifest, but its snapshot counts %s data files", total)
	}
	return files, damaged(ctx, snapshot.ManifestList, err)
}

// EachReference visits a manifest's live entries, and returns its true length. The visitor's error is
// returned as it is.
func (r *Reader) EachReference(ctx context.Context, f *File, visit func(Reference) error) (length int64, _ error) {
	if f.Encrypted {
		return 0, fault.Unsupportedf("%s is encrypted, and encryption is not supported", f.Location)
	}
	data, err := cache.Read(ctx, r.Store, f.Location, MaxBytes)
	if err != nil {
		return 0, err
	}
	entries, err := r.parseUnnamed(f.Location, data, entryModel())
	if err != nil {
		return 0, damaged(ctx, f.Location, err)
	}
	r.correctFixedPartitions(f, entries)
	counted := newContents(entries, int64(len(data)))
	var visitErr error
	err = entries.Each(func(record *avro.Record) error {
		if err := counted.add(record); err != nil || Status(record.Int(idStatus, -1)) == Deleted {
			return err
		}
		file := record.Get(idDataFile).(*avro.Record)
		n := Reference{
			Location: file.String(idPath), Format: file.String(idFormat), Content: Content(file.Int(idContent, 0)),
			Rows: file.Int(idRows, table.Unknown), Size: file.Int(idSize, table.Unknown), SummaryBytes: summaryBytes(file),
		}
		if n.Location == "" {
			return errors.New("an entry lacks its path")
		}
		if isVector(file) {
			n.VectorOf = file.String(idReferencedFile)
		}
		visitErr = visit(n)
		return visitErr
	})
	switch {
	case visitErr != nil:
		return 0, visitErr
	case err != nil:
		return 0, damaged(ctx, f.Location, err)
	default:
		return counted.length, r.checkWhole(ctx, f, counted)
	}
}

// parseUnnamed is parse for a caller that names the file itself.
func (r *Reader) parseUnnamed(location string, data []byte, model *avro.Type) (*avro.File, error) {
	file, err := r.parse(location, data, model)
	if err != nil && fault.ClassOf(err) != fault.Unsupported {
		return nil, errors.Unwrap(err)
	}
	return file, err
}
