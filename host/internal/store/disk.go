package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/blob/driver"
	"gocloud.dev/gcerrors"
)

// disk is a gocloud driver whose keys are absolute paths. gocloud's own
// fileblob renames keys, leaves .attrs files, never syncs, and checks for a
// file and creates it in two steps.
type disk struct{ syncFile func(*os.File) error }

func openDisk(t tuning) *bucket {
	d := disk{t.syncFile}
	return &bucket{blob.NewBucket(d), d}
}

func (disk) before(string, bool) func(func(any) bool) error { return nil }
func (disk) listed(object *blob.ListObject) (string, bool)  { return object.Key, object.IsDir }
func (disk) release()                                       {}

func (disk) attributes(ctx context.Context, b *blob.Bucket, key string) (*blob.Attributes, error) {
	return b.Attributes(ctx, key)
}

func (disk) missing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func (disk) Attributes(_ context.Context, path string) (*driver.Attributes, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return nil, fs.ErrNotExist
	}
	return &driver.Attributes{Size: info.Size(), ModTime: info.ModTime()}, nil
}

// eachChild goes around gocloud, whose pages would need the directory sorted.
func (d disk) eachChild(ctx context.Context, dir string, visit func(Entry)) error {
	f, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if d.missing(err) {
		return brokenLink(dir)
	} else if err != nil {
		return err
	}
	// All the names are read first, so that the listing is as close to a single moment as possible.
	names, err := f.Readdirnames(maxListEntries + 1)
	_ = f.Close()
	if len(names) > maxListEntries {
		return errTooManyEntries
	} else if err != nil && !errors.Is(err, io.EOF) && (!d.missing(err) || len(names) > 0) {
		return err
	}
	now := time.Now()
	for _, name := range names {
		if err := ctx.Err(); err != nil {
			return err
		}
		path := Join(dir, name)
		info, err := os.Lstat(path)
		isLink := err == nil && info.Mode().Type() == fs.ModeSymlink
		if isLink {
			info, err = os.Stat(path)
		}
		if d.missing(err) {
			if err := brokenLink(path); err != nil {
				return err
			}
			continue // Removed since the directory was read.
		} else if err != nil {
			return err
		}
		entry := Entry{Name: name, IsDir: info.IsDir(), IsLink: isLink}
		if !entry.IsDir {
			entry.Size, entry.Modified = info.Size(), info.ModTime()
			entry.Version = diskVersion(info, now)
		}
		visit(entry)
	}
	return nil
}

// brokenLink fails if a path is missing because it leads through a symbolic link whose target is
// missing. A volume that is not mounted must not pass for an empty one.
func brokenLink(path string) error {
	for ; path != "/"; path = filepath.Dir(path) {
		if info, err := os.Lstat(path); err == nil {
			if _, err := os.Stat(path); err != nil && info.Mode().Type() == fs.ModeSymlink {
				return fmt.Errorf("%q is a link to nowhere; mount its target or remove it", path)
			}
			break
		}
	}
	return nil
}

func (disk) NewRangeReader(_ context.Context, path string, offset, length int64, _ *driver.ReaderOptions) (driver.Reader, error) {
	// Without O_NONBLOCK, opening a named pipe would wait for ever.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	switch {
	case err != nil:
	case info.IsDir():
		err = fs.ErrNotExist
	case !info.Mode().IsRegular():
		err = errors.New("it is not a regular file")
	}
	if err != nil {
		_ = f.Close()
		return nil, err
	}
	if length < 0 {
		length = info.Size() - offset
	}
	return &diskReader{
		io.NewSectionReader(f, offset, length), f, driver.ReaderAttributes{Size: info.Size(), ModTime: info.ModTime()},
	}, nil
}

type diskReader struct {
	io.Reader
	io.Closer
	attributes driver.ReaderAttributes
}

func (r *diskReader) Attributes() *driver.ReaderAttributes { return &r.attributes }
func (*diskReader) As(any) bool                            { return false }

// The rest of driver.Bucket, which Store has no use for.

func (disk) As(any) bool                        { return false }
func (disk) ErrorAs(err error, target any) bool { return errors.As(err, target) }
func (disk) ErrorCode(error) gcerrors.ErrorCode { return gcerrors.Unknown }
func (disk) Close() error                       { return nil }

func (disk) ListPaged(context.Context, *driver.ListOptions) (*driver.ListPage, error) {
	return nil, errors.ErrUnsupported
}

func (disk) Copy(context.Context, string, string, *driver.CopyOptions) error {
	return errors.ErrUnsupported
}

func (disk) SignedURL(context.Context, string, *driver.SignedURLOptions) (string, error) {
	return "", errors.ErrUnsupported
}
