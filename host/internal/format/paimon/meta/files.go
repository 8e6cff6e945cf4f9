package meta

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/base/retry"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// ListNumbered returns the files called <prefix><number>, ascending.
func ListNumbered(ctx context.Context, st store.Store, dir, prefix string) ([]store.Entry, error) {
	entries, err := ListFiles(ctx, st, dir, prefix)
	entries = slices.DeleteFunc(entries, func(e store.Entry) bool {
		_, ok := ParseID(e.Name[len(prefix):])
		return !ok
	})
	slices.SortFunc(entries, ByNumber)
	return entries, err
}

// ListIDs returns the numbers of those files.
func ListIDs(ctx context.Context, st store.Store, dir, prefix string) (ids []int64, _ error) {
	entries, err := ListNumbered(ctx, st, dir, prefix)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		id, _ := ParseID(entry.Name[len(prefix):])
		ids = append(ids, id)
	}
	return ids, nil
}

// ParseID accepts only a number as Paimon writes it: without a sign or leading zeros.
func ParseID(s string) (int64, bool) {
	id, err := strconv.ParseUint(s, 10, 62)
	return int64(id), err == nil && strconv.FormatUint(id, 10) == s
}

func IgnoreNotFound(err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	return err
}

const DatabaseSuffix = ".db"

// IsPlainName reports whether name is one element of a path.
func IsPlainName(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.ContainsAny(name, "/\x00")
}

// ByNumber orders files whose names differ only in a number.
func ByNumber(a, b store.Entry) int {
	return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
}

func SameFile(a, b store.Entry) bool {
	sameVersion := a.Version == b.Version || a.Version == 0 || b.Version == 0
	return a.Name == b.Name && a.Size == b.Size && a.Modified.Equal(b.Modified) && sameVersion
}

// The kinds of file.
const (
	FileSnapshot      table.FileKind = "snapshot"
	FileTag           table.FileKind = "tag"
	FileLongChangelog table.FileKind = "long-lived changelog"
	FileConsumer      table.FileKind = "consumer"
	FileSchemaVersion table.FileKind = "schema"
	FileList          table.FileKind = "manifest list"
	FileManifest      table.FileKind = "manifest"
	FileSidecar       table.FileKind = "manifest sidecar"
	FileData          table.FileKind = "data"
	FileChangelog     table.FileKind = "changelog"
	FileExtra         table.FileKind = "extra file"
	FileIndexManifest table.FileKind = "index manifest"
	FileIndex         table.FileKind = "index"
	FileStatistics    table.FileKind = "statistics"
	FileTagSuccess    table.FileKind = "tag success file"
)

func (t *Table) StatisticsLocation(name string) string {
	return store.Join(t.location, "statistics", name)
}

// MissingFiles returns those of some files that do not exist.
func (t *Table) MissingFiles(ctx context.Context, locations []string) ([]string, error) {
	lost := make([]string, len(locations))
	err := parallel.Range(ctx, ParallelReads, len(locations), func(ctx context.Context, i int) error {
		_, err := t.store.Stat(ctx, locations[i])
		if errors.Is(err, store.ErrNotFound) {
			lost[i] = locations[i]
		}
		return IgnoreNotFound(err)
	})
	return slices.DeleteFunc(lost, func(location string) bool { return location == "" }), err
}

// readAttempts bounds how often a scan of the head starts again because its
// snapshot expired under it.
const readAttempts = 3

// ListFiles returns a folder's files whose names have a prefix.
func ListFiles(ctx context.Context, st store.Store, dir, prefix string) ([]store.Entry, error) {
	entries, err := st.List(ctx, dir)
	return slices.DeleteFunc(entries, func(e store.Entry) bool { return e.IsDir || !strings.HasPrefix(e.Name, prefix) }), err
}

// RetryIfExpired reads the head again if an expiry removed one of its files meanwhile.
func RetryIfExpired[T any](ctx context.Context, read func() (T, error)) (result T, err error) {
	for range (retry.Policy{Limit: readAttempts}).Attempts(ctx) {
		if result, err = read(); !errors.Is(err, store.ErrNotFound) {
			break
		}
	}
	return result, err
}
