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

func (r *Registry) newRoutes() http.Handler {
	const (
		databases = "/v1/" + prefix + "/databases"
		database  = databases + "/{database}"
		table     = database + "/tables/{table}"
	)
	routes := http.NewServeMux()
	for pattern, call := range map[string]call{
		"GET /v1/config": r.config,

		"GET " + databases:   r.listDatabases,
		"POST " + databases:  r.createDatabase,
		"GET " + database:    r.getDatabase,
		"POST " + database:   r.alterDatabase,
		"DELETE " + database: r.dropDatabase,

		"GET " + database + "/tables":           r.listTables,
		"GET " + database + "/table-details":    r.listTableDetails,
		"POST " + database + "/tables":          r.createTable,
		"POST " + database + "/register":        r.registerTable,
		"POST /v1/" + prefix + "/tables/rename": r.renameTable,
		"GET " + table:                          r.getTable,
		"POST " + table:                         r.alterTable,
		"DELETE " + table:                       r.dropTable,

		"GET " + table + "/snapshot":  r.getSnapshot,
		"POST " + table + "/commit":   r.commit,
		"POST " + table + "/rollback": r.rollback,

		"GET " + table + "/branches":                   r.listBranches,
		"POST " + table + "/branches":                  r.createBranch,
		"DELETE " + table + "/branches/{branch}":       r.dropBranch,
		"POST " + table + "/branches/{branch}/forward": r.fastForward,

		"GET " + table + "/partitions":                 r.listPartitions,
		"POST " + table + "/partitions/list-by-filter": r.listPartitionsByFilter,
		"POST " + table + "/partitions/list-by-names":  r.listPartitionsByNames,
		"POST " + table + "/partitions":                r.createPartitions,
		"POST " + table + "/partitions/drop":           r.dropPartitions,

		// Flink's SHOW TABLES lists the views too, and both engines' SHOW FUNCTIONS the functions.
		"GET " + database + "/views":            r.listNone("views"),
		"GET " + database + "/view-details":     r.listNone("viewDetails"),
		"GET " + database + "/functions":        r.listNone("functions"),
		"GET " + database + "/function-details": r.listNone("functionDetails"),
		"GET /v1/" + prefix + "/views":          r.listNone("views"),
		"GET /v1/" + prefix + "/functions":      r.listNone("functions"),

		// Spark asks for a view after a missing table, and a 501 would hide that it is missing.
		"GET " + database + "/views/{name}":     never("VIEW"),
		"GET " + database + "/functions/{name}": never("FUNCTION"),
		"/": func(request *http.Request) (any, error) {
			return nil, notImplemented("%s %.200q is not implemented by this catalog", request.Method, request.URL.Path)
		},
	} {
		routes.Handle(pattern, r.answer(call))
	}
	return routes
}

func (r *Registry) answer(call call) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		ctx, cancel := context.WithTimeout(request.Context(), requestTimeout)
		defer cancel()
		var reply any
		err := checkPathNames(request)
		if err == nil {
			reply, err = call(request.WithContext(ctx))
		}
		if _, refused := errors.AsType[refusal](err); err != nil && !refused && request.Context().Err() == nil {
			r.settings.Log.Error("a catalog request failed", "catalog", r.settings.Name, "path", request.URL.EscapedPath(), "error", err)
		}
		respond(w, reply, err)
	}
}

func (r *Registry) config(request *http.Request) (any, error) {
	if asked := request.URL.Query().Get("warehouse"); asked != "" && asked != r.settings.Name {
		return nil, refuse(http.StatusNotFound, "there is no warehouse %.200q here; give %q, the catalog's name", asked, r.settings.Name)
	}
	return restapi.Config{Defaults: map[string]string{}, Overrides: map[string]string{"prefix": prefix}}, nil
}

// listNone lists a kind of object that this catalog never holds.
func (r *Registry) listNone(key string) call {
	return func(request *http.Request) (any, error) {
		if database := pathName(request, "database"); database != "" {
			if _, err := r.db.reader(request.Context()).database(database); err != nil {
				return nil, err
			}
		}
		return object{key: []string{}}, nil
	}
}

func never(kind string) call {
	return func(request *http.Request) (any, error) { return nil, missing(kind, request.PathValue("name")) }
}
