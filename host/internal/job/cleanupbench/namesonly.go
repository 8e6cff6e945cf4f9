package cleanupbench

import (
	"context"
	"encoding/hex"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"

	"maintd/host/internal/store"
)

// namesOnly is local disk, plus data files that take a few bytes of memory each.
type namesOnly struct {
	store.Store
	dir string

	mu    sync.Mutex
	gone  []bool
	moved map[string][][16]byte // the hashed names in each folder of the trash
}

func newNamesOnly(n int) *namesOnly {
	return &namesOnly{Store: store.New(nil), gone: make([]bool, n), moved: map[string][][16]byte{}}
}

func (s *namesOnly) left() (n int) {
	for _, gone := range s.gone {
		if !gone {
			n++
		}
	}
	return n
}

func (s *namesOnly) index(location string) (int, bool) {
	number, ok := strings.CutPrefix(location, s.dir+"/"+namePrefix)
	if !ok {
		return 0, false
	}
	i, err := strconv.Atoi(strings.TrimSuffix(number, ".parquet"))
	return i, err == nil
}

func entry(name string) store.Entry {
	return store.Entry{Name: name, Size: FileSize, Modified: time.Unix(1, 0)}
}

func (s *namesOnly) Stat(ctx context.Context, location string) (store.Entry, error) {
	i, ok := s.index(location)
	if !ok {
		return s.Store.Stat(ctx, location)
	} else if s.gone[i] {
		return store.Entry{}, store.ErrNotFound
	}
	return entry(Name(i)), nil
}

func (s *namesOnly) ListEach(ctx context.Context, dir string, visit func(store.Entry)) error {
	for _, hash := range s.moved[dir] {
		visit(entry(hex.EncodeToString(hash[:])))
	}
	if dir == s.dir {
		for i, gone := range s.gone {
			if !gone {
				visit(entry(Name(i)))
			}
		}
	} else if dir == path.Dir(s.dir)+"/" {
		visit(store.Entry{Name: path.Base(s.dir), IsDir: true})
	}
	return s.Store.ListEach(ctx, dir, visit)
}

func (s *namesOnly) Move(ctx context.Context, from, to string) error {
	i, ok := s.index(from)
	if !ok {
		return s.Store.Move(ctx, from, to)
	}
	var hash [16]byte
	_, err := hex.Decode(hash[:], []byte(path.Base(to)))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gone[i], s.moved[path.Dir(to)] = true, append(s.moved[path.Dir(to)], hash)
	return err
}
