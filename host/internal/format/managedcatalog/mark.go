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

// markRegistered has the tables that were registered under version 1 get their marks. The
// folders that the catalog created are known by their names.
const markRegistered = `
UPDATE maintd_tables
SET pending = CASE WHEN pending = '' THEN '[' ELSE substr(pending, 1, length(pending) - 1) || ',' END || '{"do":"mark"}]'
WHERE NOT external AND path NOT LIKE '%' || id`

func (e *entry) isMarked() bool { return e.hasFiles() && !e.external }

func (r *Registry) writeMark(ctx context.Context, e *entry, released bool) error {
	if !e.isMarked() {
		return nil
	}
	mark, err := json.Marshal(meta.CatalogMark{Version: meta.CatalogMarkVersion, Catalog: r.settings.Name, TableID: e.id, Released: released})
	if err != nil {
		return err
	}
	return r.settings.Store.Write(ctx, e.locate(meta.CatalogMarkName), mark)
}

// refuseClaimed refuses a folder that another managed catalog has. Our own name may be on
// one that the database has forgotten, as after it was restored from a backup.
func (r *Registry) refuseClaimed(ctx context.Context, folder string) error {
	mark, err := meta.ReadCatalogMark(ctx, r.settings.Store, folder)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil
	case err == nil && !mark.Released && mark.Catalog != r.settings.Name:
		return invalid("%s belongs to the managed catalog %q; drop the table there first or, if this is a copy, delete its %s",
			folder, mark.Catalog, meta.CatalogMarkName)
	default:
		return err
	}
}

// release gives the folders of dropped tables up, unless they have been registered again.
func (r *Registry) release(ctx context.Context, dropped ...*entry) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
	defer cancel()
	for _, e := range dropped {
		if !e.isMarked() {
			continue
		}
		mark, err := meta.ReadCatalogMark(ctx, r.settings.Store, e.path)
		switch {
		case err == nil && mark.TableID == e.id:
			err = r.writeMark(ctx, e, true)
		case errors.Is(err, store.ErrNotFound):
			err = r.releaseUnmarked(ctx, e)
		}
		if err != nil {
			r.settings.Log.Warn("the folder of a dropped table is still marked as the catalog's", "path", e.path, "error", err)
		}
	}
}

// releaseUnmarked does not bring back a folder that has been deleted.
func (r *Registry) releaseUnmarked(ctx context.Context, e *entry) error {
	schemas, err := r.numbered(ctx, e.locate("schema"))
	if err != nil || len(schemas) == 0 {
		return err
	}
	return r.writeMark(ctx, e, true)
}

// settleMarks writes the marks that an upgrade has asked for. If storage fails, each of
// the rest is written at the next request about its table.
func (r *Registry) settleMarks(ctx context.Context) {
	var waiting []address
	err := r.db.reader(ctx).pairs(func(database, table string) bool {
		waiting = append(waiting, address{database: database, table: table})
		return true
	}, `SELECT db, name FROM maintd_tables WHERE pending <> ''`)
	for i := 0; err == nil && i < len(waiting); i++ {
		_, err = r.settle(ctx, waiting[i])
	}
	if err != nil {
		r.settings.Log.Warn("some registered folders are yet to be marked as the catalog's", "error", err)
	}
}
