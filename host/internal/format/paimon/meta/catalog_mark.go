package meta

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/store"
)

// CatalogMarkName is the file by which a managed catalog claims a table's folder.
const CatalogMarkName = "_maintd-catalog.json"

const (
	// CatalogMarkVersion is the version of the marks that this maintd writes.
	CatalogMarkVersion = 1
	maxMarkBytes       = 64 << 10
)

// CatalogMark says that a catalog's database, and not the folder, decides which snapshot is the
// latest.
type CatalogMark struct {
	Version int    `json:"version"`
	Catalog string `json:"catalog,omitempty"`
	TableID string `json:"table_id,omitempty"`
	// Released is set once the catalog has dropped the table.
	Released bool `json:"released"`
}

// ReadCatalogMark fails with store.ErrNotFound for a folder that has none.
func ReadCatalogMark(ctx context.Context, st store.Store, folder string) (mark CatalogMark, err error) {
	location := store.Join(folder, CatalogMarkName)
	data, err := st.Read(ctx, location, maxMarkBytes)
	if err != nil {
		return mark, err
	}
	if err := json.Unmarshal(data, &mark); err != nil {
		return mark, fmt.Errorf("%s is damaged, so it cannot tell whether a catalog keeps the table; name the table through its catalog: %w", location, err)
	}
	if mark.Version > CatalogMarkVersion {
		return mark, fault.Unsupportedf("%s has version %d; upgrade maintd", location, mark.Version)
	}
	return mark, nil
}

// Authorize comes before every commit and every deletion. It refuses to go by the folder
// of a table whose head a managed catalog keeps.
func (t *Table) Authorize(ctx context.Context) error {
	if t.CatalogKeepsHead() || t.authorized.Load() {
		return nil
	}
	catalog, err := t.managingCatalog(ctx)
	if err != nil {
		return err
	}
	if catalog != "" {
		return fault.Unsupportedf("the table at %s belongs to %s, which would not see a change made in the folder; "+
			"add that catalog to the configuration, and name the table through it. For a copy, or a table that the catalog has dropped, "+
			`write {"version": 1, "released": true} to %s in the folder`, t.location, catalog, CatalogMarkName)
	}
	t.authorized.Store(true)
	return nil
}

// AuthorizeIfSuspect is Authorize for a look that changes nothing. It makes a request only if the
// folder's name, or a snapshot that was read anyway, points to a managed catalog. s may be nil.
func (t *Table) AuthorizeIfSuspect(ctx context.Context, s *Snapshot) error {
	if managedFolder.MatchString(store.Canonical(t.location)) || s != nil && bytes.HasPrefix(s.Raw, managedSnapshotStart) {
		return t.Authorize(ctx)
	}
	return nil
}

var (
	// managedFolder is how the managed catalog names the folders that it creates.
	managedFolder = regexp.MustCompile(`\.db/[\w-]+-[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}$`)
	// managedSnapshotStart is how it spells a snapshot: on one line, with sorted keys. No engine does.
	managedSnapshotStart = []byte(`{"baseManifestList":"`)
)

// managingCatalog describes the managed catalog that has the table, or returns "". A
// catalog of version 1 left no mark, so its tables are known by what else it wrote.
func (t *Table) managingCatalog(ctx context.Context) (string, error) {
	const unnamed = "a managed catalog"
	switch mark, err := ReadCatalogMark(ctx, t.store, t.location); {
	case err == nil && mark.Released:
		return "", nil
	case err == nil:
		return fmt.Sprintf("the managed catalog %q", mark.Catalog), nil
	case !errors.Is(err, store.ErrNotFound):
		return "", err
	case managedFolder.MatchString(store.Canonical(t.location)):
		return unnamed, nil
	}
	main := t.Main()
	newest, err := RetryIfExpired(ctx, func() ([]byte, error) {
		id, err := main.LatestID(ctx)
		if err != nil || id == 0 {
			return nil, err
		}
		return t.store.Read(ctx, main.SnapshotLocation(id), MaxSnapshotBytes)
	})
	if bytes.HasPrefix(newest, managedSnapshotStart) {
		return unnamed, nil
	}
	return "", err
}
