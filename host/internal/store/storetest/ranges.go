package storetest

import (
	"context"
	"slices"
	"strings"
	"sync"

	"maintd/host/internal/store"
)

// RemotePrefix, put before a local path, makes it pass for one on an object store.
// Only a Ranges can read it.
const RemotePrefix = "remote://"

// Range is the bytes Start..End of a file.
type Range struct {
	Location   string // without RemotePrefix
	Start, End int64
}

// Ranges is a store that notes which bytes are read.
type Ranges struct {
	store.Store

	mu   sync.Mutex
	read []Range
}

// Take returns a range for each request since the last call.
func (r *Ranges) Take() []Range {
	r.mu.Lock()
	defer r.mu.Unlock()
	read := slices.Clone(r.read)
	r.read = nil
	return read
}

func (r *Ranges) note(read Range) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.read = append(r.read, read)
}

// Read implements store.Store.
func (r *Ranges) Read(ctx context.Context, location string, limit int64) ([]byte, error) {
	location = strings.TrimPrefix(location, RemotePrefix)
	data, err := r.Store.Read(ctx, location, limit)
	r.note(Range{location, 0, int64(len(data))})
	return data, err
}

// ReadAt implements store.Store.
func (r *Ranges) ReadAt(ctx context.Context, location string, p []byte, offset int64) error {
	location = strings.TrimPrefix(location, RemotePrefix)
	r.note(Range{location, offset, offset + int64(len(p))})
	return r.Store.ReadAt(ctx, location, p, offset)
}

// Stat implements store.Store.
func (r *Ranges) Stat(ctx context.Context, location string) (store.Entry, error) {
	return r.Store.Stat(ctx, strings.TrimPrefix(location, RemotePrefix))
}
