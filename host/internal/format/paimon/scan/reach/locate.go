package reach

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/store"
)

// maxMemoized bounds a memo, which then starts afresh.
const maxMemoized = 100_000

// Memo computes each key's value once. It is safe for concurrent use.
type Memo[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]func() (V, error)
}

func (m *Memo[K, V]) Get(key K, compute func() (V, error)) (V, error) {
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

// FilePlace is where a file is. If that is not where Java would have put it, usual is.
type FilePlace struct{ Location, usual string }

// Locator finds files. No entry records its folder, and writers spell some
// partitions differently, so it lists the other spellings that exist.
type Locator struct {
	table      *meta.Table
	schemas    Memo[schemaKey, *tableschema.Schema]
	buckets    Memo[folderKey, []string]
	subfolders Memo[string, map[string]bool]
	files      Memo[string, map[string]bool]
}

type schemaKey struct {
	branch *BranchRefs
	id     int64
}

type folderKey struct {
	schemaKey
	meta.BucketKey
}

func NewLocator(t *meta.Table) *Locator { return &Locator{table: t} }

func (l *Locator) LocateEntry(ctx context.Context, on *BranchRefs, entry *manifest.Entry) (FilePlace, error) {
	if external := entry.File.ExternalPath; external != nil {
		return FilePlace{Location: *external}, nil
	}
	dirs, err := l.bucketDirs(ctx, folderKey{schemaKey{on, entry.File.SchemaID}, meta.BucketOfEntry(entry)})
	if err != nil {
		return FilePlace{}, fmt.Errorf("finding the folder of %q: %w", entry.File.Name, err)
	}
	return l.among(ctx, dirs, entry.File.Name)
}

func (l *Locator) LocateIndex(ctx context.Context, r *Root, index *manifest.IndexEntry) (FilePlace, error) {
	if index.ExternalPath != nil {
		return FilePlace{Location: *index.ExternalPath}, nil
	}
	key, dirs := schemaKey{r.Branch, r.SchemaID}, []string{"index"}
	written, err := l.schema(ctx, key)
	if err != nil {
		return FilePlace{}, err
	}
	if inDataDir := written.Options.Bool(meta.IndexInDataDirOption, false); inDataDir ||
		r.Branch.Schema.Options.Bool(meta.IndexInDataDirOption, false) {
		bucketDirs, err := l.bucketDirs(ctx, folderKey{key, meta.BucketOfIndex(index)})
		switch {
		case err != nil:
			return FilePlace{}, fmt.Errorf("finding the folder of %q: %w", index.Name, err)
		case inDataDir && index.Global == nil:
			dirs = slices.Concat(bucketDirs, dirs)
		default:
			dirs = slices.Concat(dirs, bucketDirs)
		}
	}
	return l.among(ctx, dirs, index.Name)
}

// among takes a file to be in the first folder unless another has it.
func (l *Locator) among(ctx context.Context, dirs []string, name string) (FilePlace, error) {
	usual := store.Join(l.table.Location(), dirs[0], name)
	for _, dir := range dirs[1:] {
		names, err := l.children(ctx, &l.files, dir, false)
		if err != nil {
			return FilePlace{}, err
		}
		if names[name] {
			return FilePlace{store.Join(l.table.Location(), dir, name), usual}, nil
		}
	}
	return FilePlace{Location: usual}, nil
}

func (l *Locator) children(ctx context.Context, known *Memo[string, map[string]bool], dir string, folders bool) (map[string]bool, error) {
	return known.Get(dir, func() (map[string]bool, error) {
		entries, err := l.table.Store().List(ctx, strings.TrimSuffix(store.Join(l.table.Location(), dir), "/"))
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
func (l *Locator) schema(ctx context.Context, key schemaKey) (*tableschema.Schema, error) {
	if key.id == key.branch.Schema.ID {
		return key.branch.Schema, nil
	}
	return l.schemas.Get(key, func() (*tableschema.Schema, error) {
		s, err := key.branch.ReadSchema(ctx, key.id)
		if errors.Is(err, store.ErrNotFound) {
			return key.branch.Schema, nil
		} else if err != nil {
			return nil, err
		}
		return s, meta.RefuseOuterDataDir(s.Options)
	})
}

// bucketDirs returns the folder that Java gave a bucket under some schema, and then
// those other spellings of it that exist.
func (l *Locator) bucketDirs(ctx context.Context, key folderKey) ([]string, error) {
	return l.buckets.Get(key, func() ([]string, error) {
		written, err := l.schema(ctx, key.schemaKey)
		if err != nil {
			return nil, err
		}
		possible, err := meta.PossibleDirsUnder(written, key.BucketKey)
		if err != nil {
			return nil, err
		}
		if written != key.branch.Schema {
			now, _ := meta.PossibleDirsUnder(key.branch.Schema, key.BucketKey) // none, if the table was replaced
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

// exists looks from the top down, so that one listing answers for many partitions.
func (l *Locator) exists(ctx context.Context, dir string) (bool, error) {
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
