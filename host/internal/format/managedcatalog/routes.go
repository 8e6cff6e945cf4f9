package managedcatalog

import (
	"context"
	"errors"
	"net/http"
	"time"

	"maintd/host/internal/format/paimon/restapi"
)

const (
	// prefix is the part of every path that the protocol leaves to the server.
	prefix         = "paimon"
	requestTimeout = 5 * time.Minute
)

type call func(*http.Request) (any, error)

// withBody decodes the request's JSON for a call that takes some. A body's type may
// be an alias, which keeps its name out of the decoder's messages.
func withBody[T any](handle func(*http.Request, T) (any, error)) call {
	return func(request *http.Request) (any, error) {
		var asked T
		if err := decode(request, &asked); err != nil {
			return nil, err
		}
		return handle(request, asked)
	}
}

func (c *Catalog) newRoutes() http.Handler {
	const (
		databases = "/v1/" + prefix + "/databases"
		database  = databases + "/{database}"
		table     = database + "/tables/{table}"
	)
	routes := http.NewServeMux()
	for pattern, call := range map[string]call{
		"GET /v1/config": c.config,

		"GET " + databases:   c.listDatabases,
		"POST " + databases:  withBody(c.createDatabase),
		"GET " + database:    c.getDatabase,
		"POST " + database:   withBody(c.alterDatabase),
		"DELETE " + database: c.dropDatabase,

		"GET " + database + "/tables":           c.listTables,
		"GET " + database + "/table-details":    c.listTableDetails,
		"POST " + database + "/tables":          withBody(c.createTable),
		"POST " + database + "/register":        withBody(c.registerTable),
		"POST /v1/" + prefix + "/tables/rename": withBody(c.renameTable),
		"GET " + table:                          c.getTable,
		"POST " + table:                         withBody(c.alterTable),
		"DELETE " + table:                       c.dropTable,

		"GET " + table + "/snapshot":  c.getSnapshot,
		"POST " + table + "/commit":   withBody(c.commit),
		"POST " + table + "/rollback": withBody(c.rollback),

		"GET " + table + "/branches":                   c.listBranches,
		"POST " + table + "/branches":                  withBody(c.createBranch),
		"DELETE " + table + "/branches/{branch}":       c.dropBranch,
		"POST " + table + "/branches/{branch}/forward": c.fastForward,

		"GET " + table + "/partitions":                 c.listPartitions,
		"POST " + table + "/partitions/list-by-filter": withBody(c.listPartitionsByFilter),
		"POST " + table + "/partitions/list-by-names":  withBody(c.listPartitionsByNames),
		"POST " + table + "/partitions":                withBody(c.createPartitions),
		"POST " + table + "/partitions/drop":           withBody(c.dropPartitions),

		// Flink's SHOW TABLES lists the views too, and both engines' SHOW FUNCTIONS the functions.
		"GET " + database + "/views":            c.listNone("views"),
		"GET " + database + "/view-details":     c.listNone("viewDetails"),
		"GET " + database + "/functions":        c.listNone("functions"),
		"GET " + database + "/function-details": c.listNone("functionDetails"),
		"GET /v1/" + prefix + "/views":          c.listNone("views"),
		"GET /v1/" + prefix + "/functions":      c.listNone("functions"),

		// Spark asks for a view after a missing table, and a 501 would hide that it is missing.
		"GET " + database + "/views/{name}":     alwaysNotFound("VIEW"),
		"GET " + database + "/functions/{name}": alwaysNotFound("FUNCTION"),
		"/": func(request *http.Request) (any, error) {
			return nil, notImplemented("%s %.200q is not implemented by this catalog", request.Method, request.URL.Path)
		},
	} {
		routes.Handle(pattern, c.answer(call))
	}
	return routes
}

func (c *Catalog) answer(call call) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		ctx, cancel := context.WithTimeout(request.Context(), requestTimeout)
		defer cancel()
		var reply any
		err := checkPathNames(request)
		if err == nil {
			reply, err = call(request.WithContext(ctx))
		}
		if _, refused := errors.AsType[refusal](err); err != nil && !refused && request.Context().Err() == nil {
			c.settings.Log.Error("a catalog request failed", "catalog", c.settings.Name, "path", request.URL.EscapedPath(), "error", err)
		}
		respond(w, reply, err)
	}
}

func (c *Catalog) config(request *http.Request) (any, error) {
	if asked := request.URL.Query().Get("warehouse"); asked != "" && asked != c.settings.Name {
		return nil, refuse(http.StatusNotFound, "there is no warehouse %.200q here; give %q, the catalog's name", asked, c.settings.Name)
	}
	return restapi.Config{Defaults: map[string]string{}, Overrides: map[string]string{"prefix": prefix}}, nil
}

// listNone lists a kind of object that this catalog never holds.
func (c *Catalog) listNone(key string) call {
	return func(request *http.Request) (any, error) {
		if database := pathName(request, "database"); database != "" {
			if _, err := c.db.reader(request.Context()).database(database); err != nil {
				return nil, err
			}
		}
		return object{key: []string{}}, nil
	}
}

func alwaysNotFound(kind string) call {
	return func(request *http.Request) (any, error) { return nil, notFound(kind, request.PathValue("name")) }
}
