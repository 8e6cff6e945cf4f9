package store

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/zeebo/xxh3"
	"gocloud.dev/blob/driver"

	"maintd/host/internal/base/retry"
)

func (d disk) NewTypedWriter(ctx context.Context, path, _ string, opts *driver.WriterOptions) (driver.Writer, error) {
	temp, err := d.createTemp(ctx, path)
	if err != nil {
		return nil, err
	}
	return &diskWriter{bufio.NewWriterSize(temp, LocalWriterMemory), d, ctx, temp, path, opts.IfNotExist}, nil
}

// tempPrefix starts the names under which a file is written.
func tempPrefix(name string) string { return fmt.Sprintf(".maintd-%016x-", xxh3.HashString(name)) }

// Unfinished returns the temporary files on local disk of a process that died while it created a file.
// An object store does not list such parts.
func Unfinished(ctx context.Context, files Store, location string) ([]string, error) {
	if !IsLocal(location) {
		return nil, nil
	}
	dir, name := filepath.Split(location)
	entries, err := files.List(ctx, dir)
	var found []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name, tempPrefix(name)) {
			found = append(found, Join(dir, entry.Name))
		}
	}
	return found, err
}

// createTemp makes a file that engines ignore. Its name has only a hash of the
// final one, so it never looks like Paimon's ".snapshot-N.UUID.tmp", which
// committers remove to fence each other off.
func (d disk) createTemp(ctx context.Context, final string) (f *os.File, err error) {
	dir, name := filepath.Split(final)
	dir = filepath.Clean(dir)
	path := filepath.Join(dir, tempPrefix(name)+rand.Text()+".tmp")
	// An engine's expiry may remove the directory while it is still empty.
	for range (retry.Policy{Limit: 3}).Attempts(ctx) {
		err = d.makeDirs(dir)
		if err == nil {
			f, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return f, err
}

type diskWriter struct {
	*bufio.Writer // After a failed write, it fails to flush.
	disk          disk
	ctx           context.Context
	temp          *os.File
	path          string
	ifAbsent      bool
}

func (w *diskWriter) Close() error {
	err := w.ctx.Err()
	if err == nil {
		err = cmp.Or(w.Flush(), w.disk.syncFile(w.temp))
	}
	err = cmp.Or(err, w.temp.Close(), w.ctx.Err())
	if err == nil {
		err = w.publish()
	}
	if err != nil || w.ifAbsent {
		_ = os.Remove(w.temp.Name())
	}
	if err != nil {
		return err
	}
	return w.disk.syncDir(filepath.Dir(w.path))
}

func (w *diskWriter) publish() error {
	if !w.ifAbsent {
		if err := removeChecksum(w.path); err != nil {
			return err
		}
		return os.Rename(w.temp.Name(), w.path)
	}
	err := os.Link(w.temp.Name(), w.path)
	switch {
	case errors.Is(err, fs.ErrExist):
		// NFS repeats a request whose reply was lost, and then finds our own link.
		ours, oursErr := os.Lstat(w.temp.Name())
		there, thereErr := os.Lstat(w.path)
		if err := cmp.Or(oursErr, thereErr); err != nil {
			return fmt.Errorf("the outcome is unknown: %w", err)
		}
		if os.SameFile(ours, there) {
			return nil
		}
		return errExists
	case errors.Is(err, errors.ErrUnsupported), errors.Is(err, syscall.EPERM):
		return fmt.Errorf("a safe commit needs a file system with hard links: %w", err)
	}
	return err
}

func (d disk) Delete(_ context.Context, path string, _ *driver.DeleteOptions) error {
	if err := syscall.Unlink(path); err != nil {
		return err
	}
	return cmp.Or(removeChecksum(path), d.syncDir(filepath.Dir(path)))
}

// removeChecksum removes the file in which Hadoop's local file system keeps
// another's checksum. Hadoop accepts a missing one, but fails on a stale one.
func removeChecksum(path string) error {
	dir, name := filepath.Split(path)
	err := syscall.Unlink(dir + "." + name + ".crc")
	if err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENAMETOOLONG) {
		return nil
	}
	return fmt.Errorf("remove Hadoop's checksum file: %w", err)
}

// mkdirMu keeps a writer from relying on a directory that another has made but not yet synced.
// All stores share the one file system, so they share this lock too.
var mkdirMu sync.Mutex

func (d disk) makeDirs(dir string) error {
	mkdirMu.Lock()
	defer mkdirMu.Unlock()
	return d.makeDirsLocked(dir)
}

func (d disk) makeDirsLocked(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(dir)
	if err := d.makeDirsLocked(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return d.syncDir(parent)
}

func (d disk) syncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	// Some network file systems cannot sync a directory, and do not need to.
	if err := d.syncFile(f); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}
