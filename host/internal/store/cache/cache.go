// Package cache spares a clean-up from reading the same metadata files again and again.
//
// It never trusts a file's name. What it has of a file counts only while the job's latest
// listing of the folder shows the same store.Entry.Version. So a cached read gives what a real
// one would have given at the time of that listing, wherever the cache came from. A file that
// is missing, changed or unlisted is read from storage.
//
// The cache travels in the context. Without one, every function goes straight to storage.
package cache

import (
	"context"
	"path"
	"sync"

	"maintd/host/internal/store"
)

const (
	// maxFileBytes is the largest file that is cached.
	maxFileBytes = 16 << 20
	// Memory holds the small facts, which save the most requests for their size.
	memoryBytes   = 32 << 20
	maxSmallBytes = 256 << 10
	// saveBytes is how much is gathered before the Keeper gets it.
	saveBytes = 4 << 20

	contentKind = "content"
)

// Key names one kind of fact about a file.
type Key struct{ Location, Kind string }

// Fact is what was learnt from one version of a file.
type Fact struct {
	Key
	Version uint64
	Packed  []byte
}

// Keeper holds one table's facts from job to job. It may lose any, but must alter none.
type Keeper interface {
	// Each visits the facts. Packed is nil in those of more than maxBytes, and a damaged one has no Version.
	Each(ctx context.Context, maxBytes int, visit func(Fact))
	Get(ctx context.Context, key Key) (Fact, bool)
	// Update drops some facts, and then adds or replaces others.
	Update(ctx context.Context, drop []Key, add []Fact)
}

// Cache serves one job. It is safe for concurrent use.
type Cache struct {
	keeper Keeper
	load   sync.Once

	mu      sync.Mutex
	folders map[string]map[string]listedFile
	// facts have no Packed where only the keeper holds it.
	facts        map[Key]Fact
	room         int
	unsaved      map[Key]Fact
	unsavedBytes int
	rejected     []Key
	walkedAll    bool
	// reading has a channel for each read that is under way, which is closed at its end.
	reading map[Key]chan struct{}
}

type listedFile struct {
	version uint64
	size    int64
}

type cacheKey struct{}

// Open returns a context whose reads go through a new cache. It reads nothing yet.
func Open(ctx context.Context, keeper Keeper) (context.Context, *Cache) {
	c := &Cache{
		keeper: keeper, room: memoryBytes,
		folders: map[string]map[string]listedFile{}, facts: map[Key]Fact{}, unsaved: map[Key]Fact{},
		reading: map[Key]chan struct{}{},
	}
	return context.WithValue(ctx, cacheKey{}, c), c
}

func from(ctx context.Context) *Cache {
	c, _ := ctx.Value(cacheKey{}).(*Cache)
	return c
}

// spell is equal only for spellings that the store takes for one file.
func spell(location string) string {
	if store.IsLocal(location) {
		return store.LocalPath(location)
	}
	return store.Canonical(location)
}

// Listed notes a listing that was just made. It replaces the folder's earlier one.
func Listed(ctx context.Context, dir string, entries []store.Entry) {
	c := from(ctx)
	if c == nil {
		return
	}
	files := make(map[string]listedFile, len(entries))
	for _, entry := range entries {
		files[entry.Name] = listedFile{entry.Version, entry.Size}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.folders[spell(dir)] = files
}

// Refresh lists a folder for Listed, if there is a cache.
func Refresh(ctx context.Context, files store.Store, dir string) error {
	if from(ctx) == nil {
		return nil
	}
	entries, err := files.List(ctx, dir)
	if err == nil {
		Listed(ctx, dir, entries)
	}
	return err
}

// Read is Store.Read. A caller that cannot decode the result must Reject it.
func Read(ctx context.Context, files store.Store, location string, limit int64) ([]byte, error) {
	c, key := from(ctx), Key{spell(location), contentKind}
	listed := c.listed(key.Location)
	if listed.version == 0 || listed.size > min(limit, maxFileBytes) {
		return files.Read(ctx, location, limit)
	}
	defer c.takeTurn(ctx, key)()
	if data, ok := c.get(ctx, key, listed.version); ok {
		return data, nil
	}
	data, err := files.Read(ctx, location, limit)
	if err == nil && int64(len(data)) == listed.size {
		c.put(ctx, Fact{key, listed.version, pack(data)})
	}
	return data, err
}

// takeTurn waits for other reads of a file, so that it is fetched once. It returns early if ctx ends.
func (c *Cache) takeTurn(ctx context.Context, key Key) (done func()) {
	for {
		c.mu.Lock()
		ended, isTaken := c.reading[key]
		if !isTaken {
			ended = make(chan struct{})
			c.reading[key] = ended
		}
		c.mu.Unlock()
		if !isTaken {
			return func() {
				c.mu.Lock()
				defer c.mu.Unlock()
				delete(c.reading, key)
				close(ended)
			}
		}
		select {
		case <-ended:
		case <-ctx.Done():
			return func() {}
		}
	}
}

// Reject forgets a file's content, which may have been damaged on its way here.
func Reject(ctx context.Context, location string) {
	c, key := from(ctx), Key{spell(location), contentKind}
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.facts, key)
	delete(c.unsaved, key)
	c.rejected = append(c.rejected, key)
}

// Learn returns a small fact that depends on nothing but one file's content. An empty one is
// not kept. Facts outlive a release, so one whose form changes needs a new kind.
func Learn(ctx context.Context, location, kind string, read func() ([]byte, error)) ([]byte, error) {
	c, key := from(ctx), Key{spell(location), kind}
	listed := c.listed(key.Location)
	if listed.version == 0 {
		return read()
	}
	if data, ok := c.get(ctx, key, listed.version); ok {
		return data, nil
	}
	data, err := read()
	if err == nil && len(data) > 0 {
		c.put(ctx, Fact{key, listed.version, pack(data)})
	}
	return data, err
}

// WalkedAll notes that the job has listed every folder in which the table has metadata.
func WalkedAll(ctx context.Context) {
	if c := from(ctx); c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.walkedAll = true
	}
}

func (c *Cache) listed(location string) listedFile {
	if c == nil {
		return listedFile{}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.folders[store.Parent(location)][path.Base(location)]
}

func (c *Cache) get(ctx context.Context, key Key, version uint64) ([]byte, bool) {
	c.load.Do(func() {
		c.keeper.Each(context.WithoutCancel(ctx), maxSmallBytes, func(fact Fact) {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.remember(fact)
		})
	})
	c.mu.Lock()
	fact, found := c.unsaved[key]
	if !found {
		fact, found = c.facts[key]
	}
	c.mu.Unlock()
	if found && fact.Version == version && fact.Packed == nil {
		fact, found = c.keeper.Get(ctx, key)
	}
	if !found || fact.Version != version {
		return nil, false
	}
	data, err := unpack(fact.Packed)
	return data, err == nil
}

// remember is called with the lock held.
func (c *Cache) remember(fact Fact) {
	if len(fact.Packed) > min(c.room, maxSmallBytes) {
		fact.Packed = nil
	}
	c.room -= len(fact.Packed)
	c.facts[fact.Key] = fact
}

func (c *Cache) put(ctx context.Context, fact Fact) {
	c.mu.Lock()
	c.remember(fact)
	c.unsaved[fact.Key] = fact
	c.unsavedBytes += len(fact.Packed)
	var add []Fact
	if c.unsavedBytes >= saveBytes {
		add = c.takeUnsaved()
	}
	c.mu.Unlock()
	if len(add) > 0 {
		c.keeper.Update(context.WithoutCancel(ctx), nil, add)
	}
}

// takeUnsaved is called with the lock held.
func (c *Cache) takeUnsaved() (facts []Fact) {
	for _, fact := range c.unsaved {
		facts = append(facts, fact)
	}
	clear(c.unsaved)
	c.unsavedBytes = 0
	return facts
}

// Save hands the keeper what is new, and drops the facts of files that have gone or changed.
// It touches nothing if the job has cached nothing.
func (c *Cache) Save(ctx context.Context) {
	c.mu.Lock()
	drop := c.rejected
	c.rejected = nil
	for key, fact := range c.facts {
		files, isListed := c.folders[store.Parent(key.Location)]
		isOutdated := (isListed || c.walkedAll) && files[path.Base(key.Location)].version != fact.Version
		if isOutdated || fact.Version == 0 {
			drop = append(drop, key)
			delete(c.facts, key)
			delete(c.unsaved, key)
		}
	}
	add, isUsed := c.takeUnsaved(), len(c.facts)+len(drop) > 0
	c.mu.Unlock()
	if isUsed {
		c.keeper.Update(context.WithoutCancel(ctx), drop, add)
	}
}
