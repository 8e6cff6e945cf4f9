package paimon

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"maintd/host/internal/format/paimon/binaryrow"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// maxMemoized bounds a memo, which then starts afresh.
const maxMemoized = 100_000

// memo computes each key's value once. It is safe for concurrent use.
type memo[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]func() (V, error)
}

func (m *memo[K, V]) get(key K, compute func() (V, error)) (V, error) {
	m.mu.Lock()
	value := m.values[key]
	if value == nil {
		if m.values == nil || len(m.values) >= maxMemoized {
			m.values = map[K]func() (V, error){}
		}
		value = sync.OnceValues(compute)
		m.values[key] = value
	}
	m.mu.Unlock()
	return value()
}

// place is where a file is. If that is not where Java would have put it, usual is.
type place struct{ location, usual string }

// locator finds files. No entry records its folder, and writers spell some
// partitions differently, so it lists the other spellings that exist.
type locator struct {
	table      *paimonTable
	schemas    memo[schemaKey, *tableschema.Schema]
	buckets    memo[folderKey, []string]
	subfolders memo[string, map[string]bool]
	files      memo[string, map[string]bool]
}

type schemaKey struct {
	on *holdings
	id int64
}

type folderKey struct {
	schemaKey
	bucketKey
}

func newLocator(t *paimonTable) *locator { return &locator{table: t} }

func (l *locator) ofEntry(ctx context.Context, on *holdings, entry *manifest.Entry) (place, error) {
	if external := entry.File.ExternalPath; external != nil {
		return place{location: *external}, nil
	}
	dirs, err := l.bucketDirs(ctx, folderKey{schemaKey{on, entry.File.SchemaID}, bucketOfEntry(entry)})
	if err != nil {
		return place{}, fmt.Errorf("finding the folder of %q: %w", entry.File.Name, err)
	}
	return l.among(ctx, dirs, entry.File.Name)
}

func (l *locator) ofIndex(ctx context.Context, r *root, index *manifest.IndexEntry) (place, error) {
	if index.ExternalPath != nil {
		return place{location: *index.ExternalPath}, nil
	}
	key, dirs := schemaKey{r.on, r.SchemaID}, []string{"index"}
	written, err := l.schema(ctx, key)
	if err != nil {
		return place{}, err
	}
	if inDataDir := written.Options.Bool(indexInDataDirOption, false); inDataDir || r.on.current.Options.Bool(indexInDataDirOption, false) {
		bucketDirs, err := l.bucketDirs(ctx, folderKey{key, bucketOfIndex(index)})
		switch {
		case err != nil:
			return place{}, fmt.Errorf("finding the folder of %q: %w", index.Name, err)
		case inDataDir && index.Global == nil:
			dirs = slices.Concat(bucketDirs, dirs)
		default:
			dirs = slices.Concat(dirs, bucketDirs)
		}
	}
	return l.among(ctx, dirs, index.Name)
}

const indexInDataDirOption = "index-file-in-data-file-dir"

// among takes a file to be in the first folder unless another has it.
func (l *locator) among(ctx context.Context, dirs []string, name string) (place, error) {
	usual := store.Join(l.table.location, dirs[0], name)
	for _, dir := range dirs[1:] {
		names, err := l.children(ctx, &l.files, dir, false)
		if err != nil {
			return place{}, err
		}
		if names[name] {
			return place{store.Join(l.table.location, dir, name), usual}, nil
		}
	}
	return place{location: usual}, nil
}

func (l *locator) children(ctx context.Context, known *memo[string, map[string]bool], dir string, folders bool) (map[string]bool, error) {
	return known.get(dir, func() (map[string]bool, error) {
		entries, err := l.table.store.List(ctx, strings.TrimSuffix(store.Join(l.table.location, dir), "/"))
		names := map[string]bool{}
		for _, entry := range entries {
			if entry.IsDir == folders {
				names[entry.Name] = true
			}
		}
		return names, err
	})
}

// schema falls back on the current one, since a fast-forward can remove schemas.
func (l *locator) schema(ctx context.Context, key schemaKey) (*tableschema.Schema, error) {
	if key.id == key.on.current.ID {
		return key.on.current, nil
	}
	return l.schemas.get(key, func() (*tableschema.Schema, error) {
		s, err := key.on.schema(ctx, key.id)
		if errors.Is(err, store.ErrNotFound) {
			return key.on.current, nil
		} else if err != nil {
			return nil, err
		}
		return s, refuseOuterDataDir(s.Options)
	})
}

// bucketDirs returns the folder that Java gave a bucket under some schema, and then
// those other spellings of it that exist.
func (l *locator) bucketDirs(ctx context.Context, key folderKey) ([]string, error) {
	return l.buckets.get(key, func() ([]string, error) {
		written, err := l.schema(ctx, key.schemaKey)
		if err != nil {
			return nil, err
		}
		possible, err := possibleDirsUnder(written, key.bucketKey)
		if err != nil {
			return nil, err
		}
		if written != key.on.current {
			now, _ := possibleDirsUnder(key.on.current, key.bucketKey) // none, if the table was replaced
			possible = append(possible, now...)
		}
		dirs := possible[:1:1]
		for _, dir := range possible[1:] {
			if slices.Contains(dirs, dir) {
				continue
			}
			if exists, err := l.exists(ctx, dir); err != nil {
				return nil, err
			} else if exists {
				dirs = append(dirs, dir)
			}
		}
		return dirs, nil
	})
}

func possibleDirsUnder(s *tableschema.Schema, bucket bucketKey) ([]string, error) {
	values, err := binaryrow.Decode([]byte(bucket.partition), s.PartitionTypes())
	if err != nil {
		return nil, err
	}
	layout := newDataLayout(s.Options)
	return layout.possibleDirs(&table.Partition{Spec: layout.spec(s), Values: values}, bucket.number), nil
}

// exists looks from the top down, so that one listing answers for many partitions.
func (l *locator) exists(ctx context.Context, dir string) (bool, error) {
	parent := ""
	for name := range strings.SplitSeq(dir, "/") {
		folders, err := l.children(ctx, &l.subfolders, parent, true)
		if err != nil || !folders[name] {
			return false, err
		}
		parent = path.Join(parent, name)
	}
	return true, nil
}
