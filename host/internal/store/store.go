// Package store reads and writes files on local disk and object stores.
//
// A location is an absolute path or a URL, spelled as table metadata spells
// it. Its path is literal text: nothing in it is percent-decoded.
package store

import (
	"context"
	"io"
	"io/fs"
	"strings"
	"time"
)

// Errors that callers test for with errors.Is.
var (
	ErrNotFound = fs.ErrNotExist
	ErrExists   = fs.ErrExist
)

// Store is safe for concurrent use. Every error names its location, and every
// write is durable when it returns.
type Store interface {
	// Read returns a whole file, and refuses one longer than limit.
	Read(ctx context.Context, location string, limit int64) ([]byte, error)
	// ReadAt fills p from the offset on. A short read is an error.
	ReadAt(ctx context.Context, location string, p []byte, offset int64) error
	// Stat describes one file. Object stores have no directories, so on every
	// store a directory is ErrNotFound: List it instead.
	Stat(ctx context.Context, location string) (Entry, error)
	// List returns a directory's children, ordered by name. A directory that
	// does not exist has none; a listing that fails is an error.
	List(ctx context.Context, dir string) ([]Entry, error)
	// ListEach is List for a directory of any size. It visits the children in no
	// order, and may visit a directory twice.
	ListEach(ctx context.Context, dir string, visit func(Entry)) error

	// Create streams a new file, which appears only when the writer is closed.
	Create(ctx context.Context, location string) (Writer, error)
	// Write replaces a file atomically.
	Write(ctx context.Context, location string, data []byte) error
	// WriteIfAbsent publishes a file atomically, or fails with ErrExists if
	// someone else did. After any other error the file may or may not exist.
	WriteIfAbsent(ctx context.Context, location string, data []byte) error
	// Delete removes a file. One that is already gone is no error.
	Delete(ctx context.Context, location string) error
	// Move gives a file another name in the same bucket, replacing what is there. An
	// object store copies and then deletes, so after an error both names may exist.
	Move(ctx context.Context, from, to string) error
	// CopyIfAbsent gives a file a second name in the same bucket, or fails with
	// ErrExists. The copy counts as written now.
	CopyIfAbsent(ctx context.Context, from, to string) error
	// CheckDeletes refuses a location whose storage properties forbid deletes. There
	// Delete only tags a file, and Move fails.
	CheckDeletes(ctx context.Context, location string) error

	io.Closer
}

// Writer is a file being created. It is not safe for concurrent use. After a
// failed Write, or once its context is done, Close discards the file and fails. A
// Close that is under way by then has a few seconds to finish.
type Writer interface {
	io.WriteCloser
	// Abort discards the file. It does nothing after Close.
	Abort()
}

// Entry is a file or a directory.
type Entry struct {
	Name     string // the last path element
	IsDir    bool
	IsLink   bool // set in listings; the rest describes the link's target
	Size     int64
	Modified time.Time
	// Version is set in listings, and changes whenever the file's content does. It is 0 if the
	// storage cannot tell.
	Version uint64
}

// Join appends path elements to a location and leaves its spelling alone.
func Join(location string, elements ...string) string {
	for _, element := range elements {
		location = strings.TrimSuffix(location, "/") + "/" + element
	}
	return location
}

// IsLocal reports whether a location is on local disk.
func IsLocal(location string) bool {
	return strings.HasPrefix(location, "/") || strings.HasPrefix(location, "file:") || !strings.Contains(location, "://")
}
