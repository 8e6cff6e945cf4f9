package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/format/client/httpapi"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

const (
	restParallelism = 8
	// maxSearched is how many tables Identify loads when no name gives a hint.
	maxSearched = 500
)

func (c *restCatalog) Tables(ctx context.Context, wanted table.Namespaces) ([]table.Identifier, error) {
	names, err := c.names(ctx, wanted)
	ids := make([]table.Identifier, len(names))
	for i, name := range names {
		ids[i] = name.identifier()
	}
	slices.SortFunc(ids, func(a, b table.Identifier) int { return strings.Compare(a.String(), b.String()) })
	return ids, err
}

// names walks the wanted namespaces a level at a time. See table.PartialError.
func (c *restCatalog) names(ctx context.Context, wanted table.Namespaces) (names []restName, err error) {
	var denials []table.Denial
	level, err := c.namespaces(ctx, nil)
	for visited := 0; err == nil && len(level) > 0; {
		var mu sync.Mutex
		var below [][]string
		level = slices.DeleteFunc(level, func(namespace []string) bool { return !wanted(strings.Join(namespace, ".")) })
		err = parallel.Each(ctx, restParallelism, level, func(ctx context.Context, namespace []string) error {
			tables, children, err := c.contents(ctx, namespace)
			mu.Lock()
			defer mu.Unlock()
			names = append(names, tables...)
			below = append(below, children...)
			visited += len(children)
			if max(len(names), visited) > httpapi.MaxItems {
				return fmt.Errorf("the catalog has more than the limit of %d tables or namespaces", httpapi.MaxItems)
			}
			if httpapi.HasStatus(err, http.StatusForbidden) {
				denials = append(denials, table.Denial{Name: strings.Join(namespace, "."), Err: err})
				return nil
			}
			return err
		})
		level = below
	}
	if err != nil {
		return nil, err
	}
	// A server may give deeper namespaces at once, and again under their parents.
	order := func(a, b restName) int {
		return cmp.Or(slices.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	}
	slices.SortFunc(names, order)
	return slices.CompactFunc(names, func(a, b restName) bool { return order(a, b) == 0 }), table.Partial(denials)
}

// contents returns what it could list even beside a 403, since a server grants the
// listing of tables and that of namespaces apart.
func (c *restCatalog) contents(ctx context.Context, namespace []string) (tables []restName, children [][]string, err error) {
	if len(namespace) > maxNamespaceDepth {
		return nil, nil, fmt.Errorf("namespace %q is nested deeper than the limit of %d levels",
			strings.Join(namespace, "."), maxNamespaceDepth)
	}
	tables, err = restList[restName](ctx, c, c.tablesPath(namespace), url.Values{}, "identifiers")
	mayGoOn := err == nil || httpapi.HasStatus(err, http.StatusForbidden)
	if mayGoOn && meta.Properties(c.properties).Bool("nested-namespaces", true) {
		var childrenErr error
		children, childrenErr = c.namespaces(ctx, namespace)
		err = cmp.Or(childrenErr, err)
		if httpapi.HasStatus(err, http.StatusBadRequest) {
			err = fmt.Errorf("%w; if the catalog's namespaces have only one level, set its property nested-namespaces to false", err)
		}
	}
	if status, kind := httpapi.Refusal(err); status == http.StatusNotFound && kind == "NoSuchNamespaceException" {
		return tables, nil, nil // dropped since its parent was listed
	}
	return tables, children, err
}

func (c *restCatalog) namespaces(ctx context.Context, parent []string) ([][]string, error) {
	query := url.Values{}
	if parent != nil {
		query.Set("parent", strings.Join(parent, c.separator))
	}
	found, err := restList[[]string](ctx, c, c.root+"/namespaces", query, "namespaces")
	// A server with flat namespaces may ignore the parent.
	return slices.DeleteFunc(found, func(levels []string) bool {
		return len(levels) <= len(parent) || !slices.Equal(levels[:len(parent)], parent)
	}), err
}

func restList[T any](ctx context.Context, c *restCatalog, path string, query url.Values, key string) ([]T, error) {
	query.Set("pageSize", cmp.Or(c.properties["rest-page-size"], "1000"))
	return httpapi.Pages(func(token string) ([]T, string, error) {
		query.Set("pageToken", token)
		return httpapi.Page[T](ctx, c.client, httpapi.Request{Path: path, Query: query}, key, "next-page-token")
	})
}

// Identify loads the tables that the folder is named after, as the protocol lists no
// locations. Only in a small catalog does it go on to the others.
func (c *restCatalog) Identify(ctx context.Context, location string) (table.Identifier, bool, error) {
	names, err := c.names(ctx, table.AllNamespaces)
	if err != nil {
		return table.Identifier{}, false, err
	}
	location = store.Canonical(location)
	var likely, others []restName
	for _, name := range names {
		// Some servers add a UUID to the name.
		if rest, ok := strings.CutPrefix(path.Base(location), name.Name); ok && (rest == "" || rest[0] == '-' || rest[0] == '_') {
			likely = append(likely, name)
		} else {
			others = append(others, name)
		}
	}
	found, err := c.locatedAt(ctx, likely, location)
	if err == nil && len(found) == 0 {
		if len(others) > maxSearched {
			Logger(c.settings).Warn("the catalog is too large to search for a folder; if the table is in it, give its name",
				"catalog", c.settings.Name, "folder", location)
			return table.Identifier{}, false, nil
		}
		found, err = c.locatedAt(ctx, others, location)
	}
	if err != nil {
		return table.Identifier{}, false, err
	}
	return soleOwner(c.settings, found, location)
}

func (c *restCatalog) locatedAt(ctx context.Context, names []restName, location string) (found []table.Identifier, err error) {
	var mu sync.Mutex
	err = parallel.Each(ctx, restParallelism, names, func(ctx context.Context, name restName) error {
		loaded, err := c.load(ctx, name, loadMetadata)
		if errors.Is(err, errNoTable) || httpapi.HasStatus(err, http.StatusForbidden) {
			return nil // gone, or not ours to maintain
		} else if err != nil {
			return err
		}
		at, err := loaded.location()
		mu.Lock()
		defer mu.Unlock()
		if err == nil && store.Canonical(at) == location {
			found = append(found, name.identifier())
		}
		return err
	})
	return found, err
}
