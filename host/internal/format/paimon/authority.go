package paimon

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// CatalogMarkName is the file by which a managed catalog claims a table's folder.
const CatalogMarkName = "_maintd-catalog.json"

const (
	// CatalogMarkVersion is the version of the marks that this maintd writes.
	CatalogMarkVersion = 1
	maxMarkBytes       = 64 << 10
)

// CatalogMark says that a catalog's database, and not the folder, has a table's head.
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

// authorizeCommit refuses a branch that a commit would harm. A job calls it before its
// work, and the commit again.
func (b *branch) authorizeCommit(ctx context.Context) error {
	if err := b.authorize(ctx); err != nil {
		return err
	}
	return b.publisher.checkSafe(ctx, b)
}

// authorize comes before every commit and every deletion. It refuses to go by the folder
// of a table whose head a managed catalog keeps.
func (t *paimonTable) authorize(ctx context.Context) error {
	if t.catalogKeepsHead() || t.authorized.Load() {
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

var (
	// managedFolder is how the managed catalog names the folders that it creates.
	managedFolder = regexp.MustCompile(`\.db/[\w-]+-[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}$`)
	// managedSnapshotStart is how it spells a snapshot: on one line, with sorted keys. No engine does.
	managedSnapshotStart = []byte(`{"baseManifestList":"`)
)

// managingCatalog describes the managed catalog that has the table, or returns "". A
// catalog of version 1 left no mark, so its tables are known by what else it wrote.
func (t *paimonTable) managingCatalog(ctx context.Context) (string, error) {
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
	main := t.main()
	newest, err := againIfExpired(ctx, func() ([]byte, error) {
		id, err := main.latestID(ctx)
		if err != nil || id == 0 {
			return nil, err
		}
		return t.store.Read(ctx, main.snapshotLocation(id), maxSnapshotBytes)
	})
	if bytes.HasPrefix(newest, managedSnapshotStart) {
		return unnamed, nil
	}
	return "", err
}

// externalFolders are those outside the table's own that its options have it write to.
func externalFolders(options tableschema.Options) (folders []string) {
	list := options.Text("data-file.external-paths", "") + "," + options.Text("global-index.external-path", "")
	for location := range strings.SplitSeq(list, ",") {
		if strings.Contains(location, ":/") {
			folders = append(folders, strings.TrimRight(strings.TrimSpace(location), "/"))
		}
	}
	return folders
}

// Footprint knows a table's copies by its first schema file, which has the time of its
// creation. A copy may have dropped the external paths from its options and kept the files.
func (t *paimonTable) Footprint(ctx context.Context) (table.Footprint, error) {
	footprint := table.Footprint{Home: t.location, Relocatable: true}
	branches, err := t.branches(ctx)
	if err != nil {
		return footprint, err
	}
	for _, b := range branches {
		ids, err := listIDs(ctx, t.store, store.Join(b.dir, "schema"), schemaPrefix)
		if err != nil {
			return footprint, err
		}
		if len(ids) == 0 {
			continue
		}
		if b.name() == "" {
			first, err := t.store.Read(ctx, b.schemaLocation(ids[0]), tableschema.MaxFileBytes)
			if err != nil {
				return footprint, err
			}
			footprint.Lineage = strconv.FormatUint(xxh3.Hash(first), 16)
		}
		latest, err := b.schema(ctx, ids[len(ids)-1])
		if err != nil {
			return footprint, err
		}
		footprint.Folders = append(footprint.Folders, externalFolders(latest.Options)...)
	}
	slices.Sort(footprint.Folders)
	footprint.Folders = slices.Compact(footprint.Folders)
	return footprint, nil
}
