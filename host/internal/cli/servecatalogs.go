package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/managedcatalog"
	"maintd/host/internal/service/config"
	"maintd/host/internal/service/web"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// serveCatalogsOnly needs no daemon, state or plugin, so none of them can stop a writer.
func (a *app) serveCatalogsOnly(ctx context.Context) error {
	if len(a.config.Served()) == 0 {
		return fault.Usagef(`--catalog-only has nothing to serve; give a catalog type = "managed" and listen`)
	}
	if err := a.serveCatalogs(ctx, func(string, table.Identifier) {}); err != nil {
		return err
	}
	<-ctx.Done()
	a.log.Info("stopped")
	return nil
}

// serveCatalogs offers the managed catalogs until the command ends. They belong to
// no generation of the daemon's, so neither a reload nor a drain interrupts them.
func (a *app) serveCatalogs(ctx context.Context, committed func(catalog string, id table.Identifier)) error {
	served := a.config.Served()
	for _, name := range slices.Sorted(maps.Keys(served)) {
		if err := a.serveCatalog(ctx, name, served[name], func(id table.Identifier, _ string) { committed(name, id) }); err != nil {
			return fmt.Errorf("catalog %s: %w", name, err)
		}
	}
	return nil
}

func (a *app) serveCatalog(ctx context.Context, name string, c config.Catalog, onCommit func(table.Identifier, string)) error {
	files, token := store.New(c.Properties), cmp.Or(c.Token, rand.Text())
	a.closers = append(a.closers, files)
	catalog, err := managedcatalog.Open(ctx, managedcatalog.Settings{
		Name: name, URI: c.URI, Warehouse: c.Warehouse, Properties: c.Properties, Token: token, Store: files, Log: a.log, OnCommit: onCommit,
	})
	if err != nil {
		return err
	}
	a.closers = append(a.closers, catalog)
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if c.Token == "" { // then the server admits only this machine's programs
			r.Header.Set("Authorization", "Bearer "+token)
		}
		catalog.ServeHTTP(w, r)
	})
	server, err := web.ListenCatalog(name, handler, web.Settings{Address: c.Listen, Token: c.Token, TLSCert: c.TLSCert, TLSKey: c.TLSKey, Log: a.log})
	if err != nil {
		return err
	}
	a.closers = append(a.closers, server)
	a.log.Info("serving a catalog", "catalog", name, "url", server.URL())
	return nil
}
