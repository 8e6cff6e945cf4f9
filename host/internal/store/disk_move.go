package store

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"gocloud.dev/blob/driver"
)

func (d disk) move(ctx context.Context, from, to string) error {
	source, err := os.Lstat(from)
	if d.missing(err) || err == nil && source.IsDir() {
		return errMissing
	} else if err != nil {
		return err
	}
	if err := cmp.Or(d.makeDirs(filepath.Dir(to)), removeChecksum(to)); err != nil {
		return err
	}
	// Between two names of one file, rename does nothing and reports success.
	if target, err := os.Lstat(to); err == nil && os.SameFile(source, target) {
		if Canonical(from) == Canonical(to) {
			return errors.New("it is not another file")
		}
		return d.unlink(ctx, from)
	}
	switch err := os.Rename(from, to); {
	case errors.Is(err, syscall.EXDEV):
		if err := d.copyBytes(ctx, from, to, false); err != nil {
			return err
		}
		return d.unlink(ctx, from)
	case err != nil:
		if _, lookErr := os.Lstat(from); d.missing(lookErr) {
			return errMissing
		}
		return err
	}
	return cmp.Or(d.syncDir(filepath.Dir(to)), removeChecksum(from), d.syncDir(filepath.Dir(from)))
}

func (d disk) unlink(ctx context.Context, path string) error {
	if err := d.Delete(ctx, path, nil); !d.missing(err) {
		return err
	}
	return nil
}

// copy makes a hard link where it can: on one volume, and to a file of our own.
func (d disk) copy(ctx context.Context, from, to string, _ int64, ifAbsent bool) error {
	if err := d.makeDirs(filepath.Dir(to)); err != nil {
		return err
	}
	if os.Chtimes(from, time.Time{}, time.Now()) == nil && os.Link(from, to) == nil {
		return d.syncDir(filepath.Dir(to))
	}
	return d.copyBytes(ctx, from, to, ifAbsent)
}

func (d disk) copyBytes(ctx context.Context, from, to string, ifAbsent bool) error {
	source, err := d.NewRangeReader(ctx, from, 0, -1, nil)
	if err != nil {
		return err
	}
	defer source.Close()
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	target, err := d.NewTypedWriter(ctx, to, "", &driver.WriterOptions{IfNotExist: ifAbsent})
	if err != nil {
		return err
	}
	if _, err = io.Copy(target, source); err != nil {
		abort()
	}
	return cmp.Or(err, target.Close())
}

// IsLink reports whether a location is a symbolic link on local disk.
func IsLink(location string) bool {
	if !IsLocal(location) {
		return false
	}
	info, err := os.Lstat(LocalPath(location))
	return err == nil && info.Mode().Type() == fs.ModeSymlink
}

// Prune removes a directory on local disk if it is empty. Object stores have none.
func Prune(dir string) {
	if IsLocal(dir) {
		_ = syscall.Rmdir(LocalPath(dir))
	}
}
