package paimon

import (
	"context"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/parallel"
	"maintd/host/internal/base/properties"
	"maintd/host/internal/format/client/httpapi"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/restapi"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// restCatalog is a server that keeps each table's schema and latest snapshot.
type restCatalog struct {
	settings catalogSettings
	client   *restapi.Client
	server   io.Closer // set if the server is in this process, for this catalog alone
}

// Server is a REST catalog's server in this process.
type Server interface {
	http.RoundTripper
	io.Closer
}

// OpenServedCatalog opens a REST catalog that closes its server when it is closed.
func OpenServedCatalog(ctx context.Context, settings table.CatalogSettings, server Server) (table.Catalog, error) {
	return openRESTCatalog(ctx, newCatalogSettings(settings), server)
}

func openRESTCatalog(ctx context.Context, settings catalogSettings, server Server) (table.Catalog, error) {
	client, err := restapi.Connect(ctx, server, settings.URI, settings.Warehouse, settings.Properties)
	if err != nil {
		return nil, err
	}
	added := maps.Clone(client.Options)
	maps.DeleteFunc(added, func(key, value string) bool { return settings.Properties[key] == value })
	if err := properties.CheckServed("paimon", added); err != nil {
		return nil, err
	}
	if store.HasStorageProperties(added) {
		settings.Store = store.New(client.Options)
	}
	return restCatalog{settings, client, server}, nil
}

func (c restCatalog) Close() error {
	if c.server == nil {
		return nil
	}
	return c.server.Close()
}

// inDatabases joins what visit finds in each wanted database. See table.PartialError.
func (c restCatalog) inDatabases(ctx context.Context, wanted table.Namespaces, visit func(context.Context, string) ([]string, error)) ([]table.Identifier, error) {
	databases, err := c.client.Databases(ctx)
	if err != nil {
		return nil, err
	}
	databases = slices.DeleteFunc(databases, func(name string) bool { return !wanted(name) })
	found, denials := make([][]table.Identifier, len(databases)), make([][]table.Denial, len(databases))
	err = parallel.Range(ctx, meta.ParallelReads, len(databases), func(ctx context.Context, i int) error {
		names, err := visit(ctx, databases[i])
		switch status, kind := httpapi.Refusal(err); {
		case status == http.StatusNotFound && kind == "DATABASE":
			return nil // dropped since the listing
		case status == http.StatusForbidden:
			denials[i] = []table.Denial{{Name: databases[i], Err: err}}
			return nil
		}
		for _, name := range names {
			found[i] = append(found[i], table.Identifier{Database: databases[i], Table: name})
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return slices.Concat(found...), table.Partial(slices.Concat(denials...))
}

func (c restCatalog) Tables(ctx context.Context, wanted table.Namespaces) ([]table.Identifier, error) {
	return c.inDatabases(ctx, wanted, c.client.Tables)
}

func (c restCatalog) Load(ctx context.Context, id table.Identifier) (table.Handle, error) {
	if strings.Contains(id.Table, "$") {
		return nil, fault.Usagef("%q names a branch or a system table; give the table's own name, and a branch with --branch", id.String())
	}
	name := restapi.Identifier{Database: id.Database, Object: id.Table}
	described, err := c.client.Table(ctx, name)
	if httpapi.HasStatus(err, http.StatusNotFound) {
		return nil, notInCatalog(c.settings, id)
	} else if err != nil {
		return nil, err
	}
	if err := meta.RefuseTableType(&tableschema.Schema{Options: described.Schema.Options}); err != nil && !isFormatTable(described) {
		return nil, err
	}
	if described.Path == "" {
		return nil, fault.Usagef("catalog %q gives no path for %q; check that it is a Paimon catalog", c.settings.Name, id.String())
	}
	settings, location := c.settings, strings.TrimRight(described.Path, "/")
	if described.IsExternal && !isFormatTable(described) {
		// Its writers go around the server, and commit as in a filesystem catalog.
		return openFolder(ctx, settings, location)
	}
	if !described.IsExternal && tableschema.Options(c.client.Options).Bool("data-token.enabled", false) {
		renew := func(ctx context.Context) (store.Lease, error) { return c.lease(ctx, name) }
		first, err := renew(ctx)
		if err != nil {
			return nil, err
		}
		settings.Store = store.NewLeased(c.client.Options, first, renew)
	}
	if isFormatTable(described) {
		return newFormatTable(settings.Store, c.client, name, described), nil
	}
	return newTable(settings, location, restPublisher{client: c.client, name: name, id: described.ID}), nil
}

func (c restCatalog) lease(ctx context.Context, name restapi.Identifier) (store.Lease, error) {
	token, err := c.client.DataToken(ctx, name)
	if err != nil {
		return store.Lease{}, err
	}
	lease := store.Lease{Properties: token.Token}
	if token.ExpiresAtMillis > 0 {
		lease.Expires = time.UnixMilli(token.ExpiresAtMillis)
	}
	return lease, properties.CheckServed("paimon", token.Token)
}

// Identify looks at every table's path. To miss one would let a command commit to
// the folder behind the server's back.
func (c restCatalog) Identify(ctx context.Context, location string) (table.Identifier, bool, error) {
	folder := store.Canonical(location)
	found, err := c.inDatabases(ctx, table.AllNamespaces, func(ctx context.Context, database string) (names []string, err error) {
		locations, err := c.locations(ctx, database)
		for _, at := range locations {
			if at.Path != "" && store.Canonical(at.Path) == folder {
				names = append(names, at.Name)
			}
		}
		return names, err
	})
	if len(found) > 1 {
		err = fault.Usagef("tables %q of catalog %q share the folder %s; name one of them", found, c.settings.Name, location)
	}
	if len(found) != 1 {
		return table.Identifier{}, false, err
	}
	return found[0], true, nil
}

// locations asks table by table where a server cannot list them.
func (c restCatalog) locations(ctx context.Context, database string) ([]restapi.Location, error) {
	locations, err := c.client.Locations(ctx, database)
	if !httpapi.HasStatus(err, http.StatusNotFound) && !httpapi.HasStatus(err, http.StatusNotImplemented) {
		return locations, err
	}
	names, err := c.client.Tables(ctx, database)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		described, err := c.client.Table(ctx, restapi.Identifier{Database: database, Object: name})
		if err != nil && !httpapi.HasStatus(err, http.StatusNotFound) {
			return nil, err
		}
		locations = append(locations, restapi.Location{Name: name, Path: described.Path})
	}
	return locations, nil
}
