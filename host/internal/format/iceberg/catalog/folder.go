package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/retry"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// hintReads outlasts the moment in which Java has deleted the hint, and not yet renamed the next one into place.
var hintReads = retry.Policy{Limit: 7, First: 10 * time.Millisecond, Growth: 2}

// suffixes are the endings of a metadata file, in the order that Java tries.
var suffixes = []string{".metadata.json", ".gz.metadata.json", ".metadata.json.gz"}

// IsTable reports whether a folder holds Iceberg metadata.
func IsTable(ctx context.Context, st store.Store, location string) (bool, error) {
	if _, err := st.Stat(ctx, store.Join(location, "metadata", meta.HintName)); !errors.Is(err, store.ErrNotFound) {
		return err == nil, err
	}
	entries, err := st.List(ctx, store.Join(location, "metadata"))
	return slices.ContainsFunc(entries, func(e store.Entry) bool { return meta.Version(e.Name) >= 0 }), err
}

// folder is a table whose current metadata is the highest metadata/vN file.
type folder struct {
	settings table.CatalogSettings
	store    store.Store
	location string
	dir      string
	// isInWarehouse says that the user has configured a filesystem catalog that holds the folder.
	isInWarehouse bool
	warnOnce      sync.Once
}

// OpenFolder returns the pointer of a table that is kept by its folder alone.
func OpenFolder(settings table.CatalogSettings, location string) Pointer {
	return newFolder(settings, location)
}

func newFolder(settings table.CatalogSettings, location string) *folder {
	return &folder{settings: settings, store: settings.Store, location: location, dir: store.Join(location, "metadata")}
}

func (f *folder) Location() string { return f.location }

// MetadataDir ignores write.metadata.path, which Java forbids on such tables.
func (f *folder) MetadataDir(current *meta.Table) string {
	return store.Join(current.Location, "metadata")
}

func (f *folder) Load(ctx context.Context) (*meta.Table, error) {
	names, err := f.followHint(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if current, err := meta.Read(ctx, f.store, store.Join(f.dir, name)); !errors.Is(err, store.ErrNotFound) {
			return current, err
		}
	}
	name, err := f.search(ctx)
	if err != nil {
		return nil, err
	}
	return meta.Read(ctx, f.store, store.Join(f.dir, name))
}

// followHint probes forward from the hint. It returns the names that the last version may have,
// in the order to try them.
func (f *folder) followHint(ctx context.Context) (names []string, _ error) {
	version, err := meta.Hint(ctx, f.store, f.dir)
	if version < 0 {
		return nil, err
	}
	for _, suffix := range suffixes {
		names = append(names, fmt.Sprintf("v%d%s", version, suffix))
	}
	for {
		version++
		next, err := f.find(ctx, version)
		if next == "" {
			return names, err
		}
		names = []string{next}
	}
}

func (f *folder) find(ctx context.Context, version int64) (string, error) {
	for _, suffix := range suffixes {
		name := fmt.Sprintf("v%d%s", version, suffix)
		if _, err := f.store.Stat(ctx, store.Join(f.dir, name)); err == nil {
			return name, nil
		} else if !errors.Is(err, store.ErrNotFound) {
			return "", err
		}
	}
	return "", nil
}

// search takes the highest version in the folder. Among a catalog's files that
// is a guess, good for reading only.
func (f *folder) search(ctx context.Context) (string, error) {
	entries, err := f.store.List(ctx, f.dir)
	if err != nil {
		return "", err
	}
	if entry, ok := highest(meta.FolderVersion, entries); ok {
		return entry.Name, nil
	}
	entry, ok := highest(meta.CatalogVersion, entries)
	if !ok {
		return "", fault.Usagef("%s holds no Iceberg metadata file", f.dir)
	}
	f.warnOnce.Do(func() {
		Logger(f.settings).Warn("only the table's catalog knows which metadata is current; reading the highest version in the folder",
			"table", f.location, "metadata", entry.Name)
	})
	return entry.Name, nil
}

func highest(versionOf func(name string) int64, entries []store.Entry) (best store.Entry, found bool) {
	top := int64(-1)
	for _, e := range entries {
		if version := versionOf(e.Name); version > top || version == top && e.Modified.After(best.Modified) {
			best, top = e, version
		}
	}
	return best, top >= 0
}

func (f *folder) CheckWritable(ctx context.Context, current *meta.Table) error {
	if err := f.checkCurrent(ctx, current); err != nil {
		return err
	}
	if !store.IsLocal(f.location) && !f.settings.AllowUnlockedCommits {
		return fault.Unsupportedf("on an object store, other writers of a filesystem catalog can overwrite a commit; " +
			"use a sql catalog, or set allow_unlocked_commits = true if nothing else writes to the table meanwhile")
	}
	return nil
}

// checkCurrent refuses a folder that may not be what decides which metadata is current.
func (f *folder) checkCurrent(ctx context.Context, current *meta.Table) error {
	const remedy = "add the table's catalog to the configuration, and name the table through it"
	if meta.FolderVersion(current.File) < 0 {
		return fault.Unsupportedf("%s has no usable %s and no file named vN.metadata.json, so a catalog decides which metadata is current; %s",
			f.dir, meta.HintName, remedy)
	}
	switch isKept, err := f.isKeptByFolder(ctx); {
	case err != nil:
		return err
	case !isKept:
		return fault.Unsupportedf("%s has no usable %s, so a catalog may decide which metadata is current; %s. "+
			`If the table has no catalog, configure one with type = "filesystem", format = "iceberg" and warehouse = %q`,
			f.dir, meta.HintName, remedy, store.Parent(store.Parent(f.location)))
	case store.Canonical(current.Location) != store.Canonical(f.location):
		return fault.Unsupportedf("the table in %s gives its location as %s; a copied or moved table is not written to",
			f.location, current.Location)
	}
	entries, err := f.store.List(ctx, f.dir)
	if err != nil {
		return err
	}
	own, _ := highest(meta.FolderVersion, entries)
	if foreign, ok := highest(meta.CatalogVersion, entries); ok && foreign.Modified.After(own.Modified) {
		return fault.Unsupportedf("%s is newer than %s, so a catalog has taken the table over; %s",
			store.Join(f.dir, foreign.Name), own.Name, remedy)
	}
	return f.refuseVariantNames(entries, meta.FolderVersion(own.Name))
}

// refuseVariantNames keeps a version from being taken for the newest when another writer may have gone on
// under names of its own.
func (f *folder) refuseVariantNames(entries []store.Entry, version int64) error {
	if other, ok := highest(meta.VariantVersion, entries); ok && meta.VariantVersion(other.Name) >= version {
		return fault.Unsupportedf("%s may be newer than version %d, but has a name that a filesystem catalog does not look for; "+
			"have its writer name its files vN.metadata.json, or register the table in a catalog", store.Join(f.dir, other.Name), version)
	}
	return nil
}

// isKeptByFolder takes the user's word or a hint as proof that no other catalog has the table. Some
// writers, such as ClickHouse, leave no hint.
func (f *folder) isKeptByFolder(ctx context.Context) (bool, error) {
	if f.isInWarehouse {
		return true, nil
	}
	// Giving up early would pass for a missing hint.
	for range hintReads.Attempts(context.WithoutCancel(ctx)) {
		if version, err := meta.Hint(ctx, f.store, f.dir); version >= 0 || err != nil {
			return err == nil, err
		}
	}
	return false, nil
}
