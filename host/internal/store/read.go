package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"gocloud.dev/blob"

	"maintd/host/internal/base/retry"
	"maintd/host/internal/base/stall"
)

const (
	// The SDKs retry a request, but not a reply that breaks off halfway.
	bodyAttempts = 3
	// maxListEntries bounds the memory of one listing, to about a gigabyte.
	maxListEntries = 10_000_000
	listPageSize   = 1000
)

func (s *blobStore) Read(ctx context.Context, location string, limit int64) ([]byte, error) {
	var data []byte
	err := s.withFile(ctx, "read", location, func(ctx context.Context, f file) error {
		return f.read(ctx, 0, -1, func(size int64) ([]byte, error) {
			if size < 0 {
				return nil, errors.New("the server did not give the file's size")
			}
			if size > limit {
				return nil, fmt.Errorf("the file has %d bytes, over the limit of %d", size, limit)
			}
			data = make([]byte, size)
			return data, nil
		})
	})
	if err != nil {
		return nil, err
	}
	return data, nil
}

func (s *blobStore) ReadAt(ctx context.Context, location string, p []byte, offset int64) error {
	return s.withFile(ctx, "read", location, func(ctx context.Context, f file) error {
		if len(p) == 0 {
			return nil
		}
		return f.read(ctx, offset, int64(len(p)), func(size int64) ([]byte, error) {
			if offset > size-int64(len(p)) {
				return nil, fmt.Errorf("the file has %d bytes, too few for %d at offset %d", size, len(p), offset)
			}
			return p, nil
		})
	})
}

// read fills the buffer that target returns for a file of the given size.
func (f file) read(ctx context.Context, offset, length int64, target func(size int64) ([]byte, error)) error {
	if f.namesDirectory() {
		return errMissing
	}
	var broken error
	for range (retry.Policy{Limit: bodyAttempts}).Attempts(ctx) {
		reader, err := f.NewRangeReader(ctx, f.key, offset, length, &blob.ReaderOptions{BeforeRead: f.before(f.key, false)})
		if err != nil {
			return f.orMissing(err)
		}
		p, err := target(reader.Size())
		if err != nil {
			_ = reader.Close()
			return err
		}
		n, err := io.ReadFull(reader, p)
		if err == nil {
			err = expectEnd(reader)
		}
		_ = reader.Close()
		if err == nil {
			return nil
		}
		broken = fmt.Errorf("after %d of %d bytes: %w", n, len(p), err)
		if ctx.Err() != nil {
			break
		}
	}
	return broken
}

// expectEnd reads past the last byte, which is when the SDKs compare checksums.
// It also catches a server that ignored the range or unpacked the file.
func expectEnd(r io.Reader) error {
	switch _, err := io.ReadFull(r, make([]byte, 1)); {
	case err == nil:
		return errors.New("the reply is longer than it should be")
	case errors.Is(err, io.EOF):
		return nil
	default:
		return err
	}
}

func (s *blobStore) Stat(ctx context.Context, location string) (Entry, error) {
	var entry Entry
	err := s.withFile(ctx, "stat", location, func(ctx context.Context, f file) error {
		if f.namesDirectory() {
			return errMissing
		}
		attributes, err := f.attributes(ctx, f.Bucket, f.key)
		if err != nil {
			return f.orMissing(err)
		}
		entry = Entry{Name: path.Base(f.key), Size: attributes.Size, Modified: attributes.ModTime}
		return nil
	})
	return entry, err
}

func (s *blobStore) List(ctx context.Context, dir string) ([]Entry, error) {
	var entries []Entry
	if err := s.ListEach(ctx, dir, func(entry Entry) { entries = append(entries, entry) }); err != nil {
		return nil, err
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Name, b.Name) })
	// A directory can be listed twice: by its marker and by its contents.
	return slices.Compact(entries), nil
}

func (s *blobStore) ListEach(ctx context.Context, dir string, visit func(Entry)) error {
	return s.withFile(ctx, "list", dir, func(ctx context.Context, f file) error { return f.eachChild(ctx, visit) })
}

var errTooManyEntries = fmt.Errorf("the directory has more than %d entries", maxListEntries)

func (f file) eachChild(ctx context.Context, visit func(Entry)) error {
	if d, local := f.provider.(disk); local {
		return d.eachChild(ctx, f.key, visit)
	}
	prefix := f.key
	if prefix != "" && !strings.HasSuffix(prefix, "/") {
		prefix += "/"
	}
	listed := 0
	call := stall.Current(ctx)
	options := &blob.ListOptions{Prefix: prefix, Delimiter: "/", BeforeList: f.before(prefix, false)}
	// gocloud's iterator ends with io.EOF, which is also how an SDK reports an empty reply.
	for token := blob.FirstPageToken; len(token) > 0; {
		objects, next, err := f.ListPage(ctx, token, listPageSize, options)
		if err != nil {
			return err
		}
		call.StepDone()
		resume := call.Pause() // What visit takes is not the store's time.
		err = f.visitPage(objects, prefix, visit)
		resume()
		if err != nil {
			return err
		}
		listed += len(objects)
		if listed > maxListEntries {
			return errTooManyEntries
		}
		token = next
	}
	return nil
}

func (f file) visitPage(objects []*blob.ListObject, prefix string, visit func(Entry)) error {
	for _, object := range objects {
		key, isDir := f.listed(object)
		name, ok := strings.CutPrefix(key, prefix)
		if !ok {
			return fmt.Errorf("the server listed %q, which is not in this directory", key)
		}
		name, endsInSlash := strings.CutSuffix(name, "/")
		name = strings.Clone(name) // Callers keep names, and need not keep whole keys.
		switch {
		case name == "": // Hadoop's marker for the directory itself.
		case isDir || endsInSlash:
			visit(Entry{Name: name, IsDir: true})
		default:
			visit(Entry{Name: name, Size: object.Size, Modified: object.ModTime, Version: objectVersion(object)})
		}
	}
	return nil
}

func (f file) orMissing(err error) error {
	if f.missing(err) {
		return errMissing
	}
	return err
}
