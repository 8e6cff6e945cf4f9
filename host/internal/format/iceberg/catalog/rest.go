package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/properties"
	"maintd/host/internal/format/client/httpapi"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// restCatalog speaks Iceberg's REST protocol itself. iceberg-go's client decodes
// metadata into types of its own, which drop what they do not know, and does not
// report a timeout or a broken connection as an unknown outcome.
type restCatalog struct {
	settings table.CatalogSettings
	client   *httpapi.Client
	// properties are ours, over the server's defaults and under its overrides.
	properties map[string]string
	// configuresStorage is set if the server's part of them is about storage.
	configuresStorage bool
	root, separator   string
}

func openREST(ctx context.Context, settings table.CatalogSettings) (Catalog, error) {
	client, err := httpapi.New(settings.URI, settings.Properties)
	if err != nil {
		return nil, err
	}
	if client.Auth, err = restAuthorizer(ctx, settings.URI, settings.Properties); err != nil {
		return nil, err
	}
	request := httpapi.Request{Path: "/v1/config"}
	if warehouse := cmp.Or(settings.Warehouse, settings.Properties["warehouse"]); warehouse != "" {
		request.Query = url.Values{"warehouse": {warehouse}}
	}
	var config struct{ Defaults, Overrides map[string]string }
	if err := client.Do(ctx, request, &config); httpapi.HasStatus(err, http.StatusNotFound) {
		return nil, fault.Usagef("%w; check the catalog's warehouse, and its uri, which ends before /v1", err)
	} else if err != nil {
		return nil, err
	}

	if err := properties.CheckServed("iceberg", config.Defaults, config.Overrides); err != nil {
		return nil, err
	}
	c := &restCatalog{settings: settings, properties: map[string]string{}}
	for _, layer := range []map[string]string{config.Defaults, settings.Properties, config.Overrides} {
		maps.Copy(c.properties, layer)
	}
	uri := cmp.Or(config.Overrides["uri"], settings.URI)
	if isHTTPS(settings.URI) && !isHTTPS(uri) {
		return nil, fault.Usagef("the catalog names another address for itself, without https; correct the server's base URI")
	}
	if c.client, err = httpapi.New(uri, c.properties); err != nil {
		return nil, fmt.Errorf("in the configuration that the catalog sent: %w", err)
	}
	c.client.Auth = client.Auth
	c.configuresStorage = store.HasStorageProperties(config.Defaults) || store.HasStorageProperties(config.Overrides)
	c.root = "/v1" + httpapi.Prefix(c.properties["prefix"])
	if c.separator, err = url.QueryUnescape(cmp.Or(c.properties["namespace-separator"], "%1F")); err != nil {
		return nil, fault.Usagef("property namespace-separator is not URL-encoded text such as %%1F")
	}
	return c, nil
}

func isHTTPS(uri string) bool { return strings.HasPrefix(strings.ToLower(uri), "https:") }

func (*restCatalog) Close() error { return nil }

// restName is a table's name, with the levels of its namespace apart.
type restName struct {
	Namespace []string `json:"namespace"`
	Name      string   `json:"name"`
}

func (n restName) identifier() table.Identifier {
	return table.Identifier{Database: strings.Join(n.Namespace, "."), Table: n.Name}
}

func (c *restCatalog) tablesPath(namespace []string) string {
	return c.root + "/namespaces/" + httpapi.Escape(strings.Join(namespace, c.separator)) + "/tables"
}

func (c *restCatalog) tablePath(name restName) string {
	return c.tablesPath(name.Namespace) + "/" + httpapi.Escape(name.Name)
}

// Open first takes the dots in a namespace to separate its levels, and then as part of one name.
func (c *restCatalog) Open(ctx context.Context, id table.Identifier) (Pointer, error) {
	pointer, err := c.open(ctx, restName{strings.Split(id.Database, "."), id.Table})
	if errors.Is(err, errNoTable) && strings.Contains(id.Database, ".") {
		pointer, err = c.open(ctx, restName{[]string{id.Database}, id.Table})
	}
	if errors.Is(err, errNoTable) {
		return nil, noSuchTable(c.settings, id)
	}
	return pointer, err
}
