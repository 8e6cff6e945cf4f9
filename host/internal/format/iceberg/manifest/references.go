package manifest

import (
	"context"
	"errors"
	"fmt"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/engine/avro"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/store/cache"
	"maintd/host/internal/table"
)

// ErrDamaged marks a file that storage delivered, and that is not what it should be.
var ErrDamaged = errors.New("it is damaged")

func damaged(ctx context.Context, location string, err error) error {
	if err != nil {
		cache.Reject(ctx, location)
	}
	switch {
	case err == nil || fault.ClassOf(err) == fault.Unsupported:
		return err
	case errors.Is(err, errors.ErrUnsupported):
		return fault.Unsupportedf("%s: %w", location, err)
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
			files = append(files, &File{Location: location, Length: table.Unknown, SpecID: table.Unknown, LiveFiles: table.Unknown})
		}
		return files, nil
	}
	data, err := cache.Read(ctx, r.Store, snapshot.ManifestList, MaxBytes)
	if err != nil {
		return nil, err
	}
	err = r.eachRecord(snapshot.ManifestList, data, func(record *avro.Record) error {
		f := describe(record)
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

// EachReference visits a manifest's live entries. The visitor's error is returned as it is.
func (r *Reader) EachReference(ctx context.Context, f *File, visit func(Reference) error) error {
	if f.Encrypted {
		return fault.Unsupportedf("%s is encrypted, and encryption is not supported", f.Location)
	}
	data, err := cache.Read(ctx, r.Store, f.Location, MaxBytes)
	if err != nil {
		return err
	}
	var live int64
	var visitErr error
	err = r.eachRecord(f.Location, data, func(record *avro.Record) error {
		if Status(record.Int(idStatus, -1)) == Deleted {
			return nil
		}
		file, _ := record.Get(idDataFile).(*avro.Record)
		if file == nil {
			return errors.New("an entry lacks its file")
		}
		n := Reference{
			Location: file.String(idPath), Format: file.String(idFormat), Content: Content(file.Int(idContent, 0)),
			Rows: file.Int(idRows, table.Unknown), Size: file.Int(idSize, table.Unknown),
		}
		if n.Location == "" {
			return errors.New("an entry lacks its path")
		}
		n.SummaryBytes = file.Int(idContentSize, n.Size)
		if file.Int(idContentOffset, -1) >= 0 {
			n.VectorOf = file.String(idReferencedFile)
		}
		live++
		visitErr = visit(n)
		return visitErr
	})
	if visitErr != nil {
		return visitErr
	}
	if err == nil {
		err = f.checkWhole(int64(len(data)), live)
	}
	return damaged(ctx, f.Location, err)
}

func (r *Reader) eachRecord(location string, data []byte, visit func(*avro.Record) error) error {
	file, err := r.parse(location, data)
	if err != nil && fault.ClassOf(err) != fault.Unsupported {
		return errors.Unwrap(err) // the caller names the file
	} else if err != nil {
		return err
	}
	return file.Each(visit)
}
