// Package managedcatalog is the managed Paimon catalog: a database behind Paimon's REST protocol.
//
// The database is the record. A change is committed there together with the file
// operations that it calls for (pending.go), and no request about a table is answered
// until those are done. Any number of processes may share one database.
package managedcatalog

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/client/httpapi"
	"maintd/host/internal/format/paimon"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// Settings say where a catalog is kept.
type Settings struct {
	// Name is what clients give as their warehouse.
	Name string
	// URI is sqlite:FILE, which is created if need be, or postgres://…
	URI       string
	Warehouse string
	// Properties named jdbc.X are options of the database's driver.
	Properties map[string]string
	// Token is what ServeHTTP asks of clients. Without one it refuses them all.
	Token string
	Store store.Store // owned by the caller
	Log   *slog.Logger
	// OnCommit, if set, is told of each new head made through this Catalog. It must not block.
	OnCommit func(id table.Identifier, branch string)
}

// Catalog is an open managed catalog. It is safe for concurrent use.
type Catalog struct {
	settings Settings
	db       *database
	routes   http.Handler
	closed   atomic.Bool
	measured measurements
}

// Open connects to the database, and sets it up if it is new.
func Open(ctx context.Context, settings Settings) (_ *Catalog, err error) {
	if settings.Warehouse == "" {
		return nil, fault.Usagef("a managed catalog needs a warehouse, the folder for its tables")
	}
	if store.IsLocal(settings.Warehouse) {
		if settings.Warehouse, err = filepath.Abs(store.LocalPath(settings.Warehouse)); err != nil {
			return nil, err
		}
	}
	if err := checkLocation(settings.Warehouse); err != nil {
		return nil, fault.Usagef("the warehouse %w", err)
	}
	settings.Log = cmp.Or(settings.Log, slog.New(slog.DiscardHandler))
	r := &Catalog{settings: settings}
	if r.db, err = openDatabase(ctx, settings.URI, settings.Properties); err != nil {
		return nil, err
	}
	if r.db.upgraded {
		r.writePendingMarks(ctx)
	}
	r.routes = r.newRoutes()
	return r, nil
}

// OpenCatalog opens a catalog of type managed for this process's own use.
func OpenCatalog(ctx context.Context, settings table.CatalogSettings) (table.Catalog, error) {
	r, err := Open(ctx, Settings{
		Name: settings.Name, URI: settings.URI, Warehouse: settings.Warehouse,
		Properties: settings.Properties, Store: settings.Store, Log: settings.Log,
	})
	if err != nil {
		return nil, err
	}
	catalog, err := paimon.OpenServedCatalog(ctx, r.Direct(settings), r)
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return catalog, nil
}

// Direct turns a catalog's settings into those of a REST catalog that is this one,
// reached through RoundTrip.
func (c *Catalog) Direct(settings table.CatalogSettings) table.CatalogSettings {
	settings.Type, settings.URI, settings.Warehouse = "rest", httpapi.InProcessURI, c.settings.Name
	settings.Properties = maps.Clone(settings.Properties)
	for _, key := range []string{"token", "token.provider", "prefix", "data-token.enabled"} {
		delete(settings.Properties, key)
	}
	return settings
}

// ServeHTTP answers clients that have the token.
func (c *Catalog) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	token, isBearer := strings.CutPrefix(request.Header.Get("Authorization"), "Bearer ")
	wanted := strings.TrimSpace(c.settings.Token)
	// Digests have one length, so the time taken does not tell the token's.
	got, want := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(wanted))
	if subtle.ConstantTimeCompare(got[:], want[:]) != 1 || !isBearer || wanted == "" {
		w.Header().Set("WWW-Authenticate", "Bearer")
		respond(w, nil, refuse(http.StatusUnauthorized,
			"the token is missing or wrong; set token.provider=bear, and token to the catalog's"))
		return
	}
	c.routes.ServeHTTP(w, request)
}

// Close disconnects from the database.
func (c *Catalog) Close() error {
	c.closed.Store(true)
	return c.db.Close()
}
