package managedcatalog

import (
	"context"
	"encoding/json"
	"errors"

	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/store"
)

// A table's folder looks like any other Paimon table's. Its mark keeps a maintd that knows
// only the folder from committing or deleting behind the catalog's back.

// markRegistered schedules a mark for each table that was registered under version 1. The folders
// that the catalog created are known by their names.
const markRegistered = `
UPDATE maintd_tables
SET pending = CASE WHEN pending = '' THEN '[' ELSE substr(pending, 1, length(pending) - 1) || ',' END || '{"do":"mark"}]'
WHERE NOT external AND path NOT LIKE '%' || id`

func (e *entry) isMarked() bool { return e.hasFiles() && !e.external }

func (c *Catalog) writeMark(ctx context.Context, e *entry, released bool) error {
	if !e.isMarked() {
		return nil
	}
	mark, err := json.Marshal(meta.CatalogMark{
		Version: meta.CatalogMarkVersion, Catalog: c.settings.Name, TableID: e.id, Released: released,
	})
	if err != nil {
		return err
	}
	return c.settings.Store.Write(ctx, e.locate(meta.CatalogMarkName), mark)
}

// refuseClaimed refuses a folder that another managed catalog has. Our own name may be on
// one that the database has forgotten, as after it was restored from a backup.
func (c *Catalog) refuseClaimed(ctx context.Context, folder string) error {
	mark, err := meta.ReadCatalogMark(ctx, c.settings.Store, folder)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil
	case err == nil && !mark.Released && mark.Catalog != c.settings.Name:
		return invalid("%s belongs to the managed catalog %q; drop the table there first or, if this is a copy, delete its %s",
			folder, mark.Catalog, meta.CatalogMarkName)
	default:
		return err
	}
}

// release gives the folders of dropped tables up, unless they have been registered again.
func (c *Catalog) release(ctx context.Context, dropped ...*entry) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stepsTimeout)
	defer cancel()
	for _, e := range dropped {
		if !e.isMarked() {
			continue
		}
		mark, err := meta.ReadCatalogMark(ctx, c.settings.Store, e.path)
		switch {
		case err == nil && mark.TableID == e.id:
			err = c.writeMark(ctx, e, true)
		case errors.Is(err, store.ErrNotFound):
			err = c.releaseUnmarked(ctx, e)
		}
		if err != nil {
			c.settings.Log.Warn("the folder of a dropped table is still marked as the catalog's", "path", e.path, "error", err)
		}
	}
}

// releaseUnmarked does not bring back a folder that has been deleted.
func (c *Catalog) releaseUnmarked(ctx context.Context, e *entry) error {
	schemas, err := c.listIDs(ctx, e.locate("schema"))
	if err != nil || len(schemas) == 0 {
		return err
	}
	return c.writeMark(ctx, e, true)
}

// writePendingMarks writes the marks that an upgrade has asked for. If storage fails, each of
// the rest is written at the next request about its table.
func (c *Catalog) writePendingMarks(ctx context.Context) {
	var waiting []address
	err := c.db.reader(ctx).pairs(func(database, table string) bool {
		waiting = append(waiting, address{database: database, table: table})
		return true
	}, `SELECT db, name FROM maintd_tables WHERE pending <> ''`)
	for i := 0; err == nil && i < len(waiting); i++ {
		_, err = c.applyPending(ctx, waiting[i])
	}
	if err != nil {
		c.settings.Log.Warn("some registered folders are yet to be marked as the catalog's", "error", err)
	}
}
