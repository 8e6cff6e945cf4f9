package cache

import (
	"context"
	"maps"
	"sync"
	"testing"

	"maintd/host/internal/store"
)

// oneFile is a store in which every location has the same content.
type oneFile struct {
	store.Store
	content string

	mu    sync.Mutex
	reads int
}

func (s *oneFile) Read(context.Context, string, int64) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reads++
	return []byte(s.content), nil
}

// inMemory gives out contents only one by one, as a keeper does for large ones.
type inMemory map[Key]Fact

func (m inMemory) Each(_ context.Context, _ int, visit func(Fact)) {
	for _, fact := range m {
		visit(Fact{Key: fact.Key, Version: fact.Version})
	}
}

func (m inMemory) Get(_ context.Context, key Key) (Fact, bool) {
	fact, ok := m[key]
	return fact, ok
}

func (m inMemory) Update(_ context.Context, drop []Key, add []Fact) {
	for _, key := range drop {
		delete(m, key)
	}
	for _, fact := range add {
		m[fact.Key] = fact
	}
}

const dir, file = "s3://lake/t/manifest", "s3://lake/t/manifest/m"

func listing(version uint64, size int64) []store.Entry {
	return []store.Entry{{Name: "m", Version: version, Size: size}}
}

func read(ctx context.Context, t *testing.T, files store.Store, location string) string {
	data, err := Read(ctx, files, location, 100)
	if err != nil {
		t.Error(err)
	}
	return string(data)
}

// keeperWithOld has the content "old" for version 1 of the file.
func keeperWithOld(t *testing.T) inMemory {
	keeper := inMemory{}
	ctx, c := Open(t.Context(), keeper)
	Listed(ctx, dir, listing(1, 3))
	read(ctx, t, &oneFile{content: "old"}, file)
	c.Save(ctx)
	return keeper
}

func TestAKeptFileCountsOnlyWhileAListingShowsItsVersion(t *testing.T) {
	for name, c := range map[string]struct {
		listings       [][]store.Entry
		location, want string
	}{
		"the same version":    {[][]store.Entry{listing(1, 3)}, file, "old"},
		"another scheme":      {[][]store.Entry{listing(1, 3)}, "s3a://lake/t/manifest/m", "old"},
		"a doubled slash":     {[][]store.Entry{listing(1, 3)}, "s3://lake/t/manifest//m", "new"},
		"no listing":          {nil, file, "new"},
		"another version":     {[][]store.Entry{listing(2, 3)}, file, "new"},
		"no version":          {[][]store.Entry{listing(0, 3)}, file, "new"},
		"gone in a later one": {[][]store.Entry{listing(1, 3), nil}, file, "new"},
	} {
		ctx, _ := Open(t.Context(), keeperWithOld(t))
		for _, entries := range c.listings {
			Listed(ctx, dir, entries)
		}
		if got := read(ctx, t, &oneFile{content: "new"}, c.location); got != c.want {
			t.Errorf("%s: got %q; want %q", name, got, c.want)
		}
	}
}

func TestAFileThatCameDamagedIsNotKept(t *testing.T) {
	for content, isRejected := range map[string]bool{"cu": false, "bad": true} {
		keeper := inMemory{}
		ctx, c := Open(t.Context(), keeper)
		Listed(ctx, dir, listing(1, 3))
		read(ctx, t, &oneFile{content: content}, file)
		if isRejected {
			Reject(ctx, file)
		}
		if c.Save(ctx); len(keeper) > 0 {
			t.Errorf("%q: the keeper has %v; want nothing", content, keeper)
		}
		if got := read(ctx, t, &oneFile{content: "new"}, file); got != "new" {
			t.Errorf("%q: the next read gave %q; want what is stored", content, got)
		}
	}
}

func TestReadsAtOnceFetchAFileOnce(t *testing.T) {
	ctx, _ := Open(t.Context(), inMemory{})
	Listed(ctx, dir, listing(1, 3))
	files := &oneFile{content: "new"}
	var readers sync.WaitGroup
	for range 16 {
		readers.Go(func() { read(ctx, t, files, file) })
	}
	if readers.Wait(); files.reads != 1 {
		t.Errorf("the file was fetched %d times; want once", files.reads)
	}
}

func TestOnlyAWholeWalkDropsTheFactsOfAFolderThatWasNotListed(t *testing.T) {
	before := keeperWithOld(t)
	for walkedAll, want := range map[bool]bool{false: true, true: false} {
		keeper := maps.Clone(before)
		ctx, c := Open(t.Context(), keeper)
		Listed(ctx, "s3://lake/t/snapshot", listing(1, 3))
		read(ctx, t, &oneFile{content: "new"}, "s3://lake/t/snapshot/m")
		if walkedAll {
			WalkedAll(ctx)
		}
		c.Save(ctx)
		if _, isKept := keeper[Key{file, contentKind}]; isKept != want {
			t.Errorf("after a whole walk (%t), the fact is kept: %t; want %t", walkedAll, isKept, want)
		}
	}
}
