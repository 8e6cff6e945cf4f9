package cache

import (
	"container/list"
	"context"
	"sync"
)

// Recent holds the files that were last read or written, among those that never change and whose names
// are never used again. It spares a table that is compacted every second from fetching its manifests
// each time. Unlike a Cache, it trusts a name, so a job that deletes or checks files must not have one.
//
// It is safe for concurrent use. A nil Recent holds nothing.
type Recent struct {
	mu          sync.Mutex
	limit, used int
	byLocation  map[string]*list.Element
	byAge       list.List // of recentFile, the least recently used first
}

type recentFile struct {
	location string
	data     []byte
}

func (f recentFile) weight() int {
	const overhead = 128
	return overhead + len(f.location) + cap(f.data)
}

// NewRecent returns one that holds up to limit bytes.
func NewRecent(limit int) *Recent {
	return &Recent{limit: limit, byLocation: map[string]*list.Element{}}
}

type recentKey struct{}

// WithRecent returns a context in which RecentOf finds r.
func WithRecent(ctx context.Context, r *Recent) context.Context {
	return context.WithValue(ctx, recentKey{}, r)
}

// RecentOf returns nil if the context has none.
func RecentOf(ctx context.Context) *Recent {
	r, _ := ctx.Value(recentKey{}).(*Recent)
	return r
}

// Get returns bytes that the caller must not change.
func (r *Recent) Get(location string) (data []byte, isHeld bool) {
	if r == nil {
		return nil, false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	held := r.byLocation[location]
	if held == nil {
		return nil, false
	}
	r.byAge.MoveToBack(held)
	return held.Value.(recentFile).data, true
}

// Put passes over a file that would push out many others.
func (r *Recent) Put(location string, data []byte) {
	const largestShare = 8
	file := recentFile{location, data}
	if r == nil || file.weight() > r.limit/largestShare {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byLocation[location] != nil {
		return
	}
	r.byLocation[location] = r.byAge.PushBack(file)
	r.used += file.weight()
	for r.used > r.limit {
		oldest := r.byAge.Remove(r.byAge.Front()).(recentFile)
		delete(r.byLocation, oldest.location)
		r.used -= oldest.weight()
	}
}
