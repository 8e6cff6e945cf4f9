// Package resttest is a Paimon REST catalog for tests, as Paimon ships no server.
// It keeps its state in memory, and does enough for Spark to create, write and read
// data tables. Put a gatewaytest.Gateway in front of it for lost and late replies.
package resttest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"maintd/host/internal/format/paimon/restapi"
	"maintd/host/internal/store"
)

const (
	// Name is the warehouse that clients must ask for.
	Name = "lake"
	// Token is the bearer token that they must send.
	Token = "catalog-token"

	prefix   = "main"
	pageSize = 2
)

// Server is an http.Handler. Set its fields before the first request.
type Server struct {
	// DataToken, if set, is what clients get to reach the files with.
	DataToken func() restapi.DataToken

	warehouse string
	store     store.Store
	routes    *http.ServeMux

	mu        sync.Mutex
	databases map[string]map[string]*entry
}

// New returns a catalog with no databases, which keeps new tables under warehouse.
func New(warehouse string, st store.Store) *Server {
	s := &Server{warehouse: warehouse, store: st, routes: http.NewServeMux(), databases: map[string]map[string]*entry{}}
	const (
		databases = "/v1/" + prefix + "/databases"
		database  = databases + "/{database}"
		table     = database + "/tables/{table}"
	)
	for pattern, call := range map[string]call{
		"GET /v1/config":                        s.config,
		"GET " + databases:                      s.listDatabases,
		"POST " + databases:                     s.createDatabase,
		"GET " + database:                       s.inDatabase(s.getDatabase),
		"GET " + database + "/tables":           s.inDatabase(listTables),
		"GET " + database + "/table-details":    s.inDatabase(listDetails),
		"POST " + database + "/tables":          s.inDatabase(s.createTable),
		"POST " + database + "/register":        s.inDatabase(s.registerTable),
		"GET " + database + "/views/{name}":     missing("VIEW"),
		"GET " + database + "/functions/{name}": missing("FUNCTION"),
		"GET " + table:                          s.onTable(getTable),
		"POST " + table:                         s.onTable(s.alterTable),
		"DELETE " + table:                       s.onTable(s.dropTable),
		"GET " + table + "/token":               s.onTable(s.token),
		"GET " + table + "/snapshot":            s.onTable(getSnapshot),
		"POST " + table + "/commit":             s.onTable(s.commit),
		"GET " + table + "/partitions":          s.onTable(listPartitions),
		"POST " + table + "/branches":           s.onTable(s.createBranch),
		"/": func(r *http.Request) (any, error) {
			return nil, refusal{Code: http.StatusNotImplemented, Message: r.Method + " " + r.URL.Path + " is not implemented"}
		},
	} {
		s.routes.Handle(pattern, call)
	}
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != "Bearer "+Token {
		respond(w, nil, refusal{Code: http.StatusUnauthorized, Message: "the token is wrong"})
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.routes.ServeHTTP(w, r)
}

type (
	object  = map[string]any
	call    func(*http.Request) (any, error)
	refusal restapi.Refusal
)

func (r refusal) Error() string { return r.Message }

func refuse(code int, kind, name string) error {
	return refusal{Code: code, ResourceType: kind, ResourceName: name, Message: fmt.Sprintf("%s %s: %s", kind, name, http.StatusText(code))}
}

func (c call) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply, err := c(r)
	respond(w, reply, err)
}

func respond(w http.ResponseWriter, reply any, err error) {
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		refused, ok := errors.AsType[refusal](err)
		if !ok {
			refused = refusal{Code: http.StatusInternalServerError, Message: err.Error()}
		}
		w.WriteHeader(refused.Code)
		reply = refused
	}
	if reply != nil {
		_ = json.NewEncoder(w).Encode(reply) // the client may have gone
	}
}

func decode(r *http.Request, into any) error {
	if err := json.NewDecoder(r.Body).Decode(into); err != nil {
		return refusal{Code: http.StatusBadRequest, Message: err.Error()}
	}
	return nil
}

func missing(kind string) call {
	return func(r *http.Request) (any, error) { return nil, refuse(http.StatusNotFound, kind, r.PathValue("name")) }
}

// page is short, so that every listing needs several.
func page[T any](r *http.Request, key string, all []T) object {
	from, _ := strconv.ParseUint(r.URL.Query().Get("pageToken"), 10, 31)
	rest := all[min(int(from), len(all)):]
	reply := object{key: append([]T{}, rest[:min(pageSize, len(rest))]...)}
	if len(rest) > pageSize {
		reply["nextPageToken"] = strconv.FormatUint(from+pageSize, 10)
	}
	return reply
}

func audit() restapi.Audit {
	now := time.Now().UnixMilli()
	return restapi.Audit{Owner: "test", CreatedAt: now, CreatedBy: "test", UpdatedAt: now, UpdatedBy: "test"}
}

func (s *Server) config(r *http.Request) (any, error) {
	if asked := r.URL.Query().Get("warehouse"); asked != Name {
		return nil, refuse(http.StatusNotFound, "CATALOG", asked)
	}
	return restapi.Config{
		Defaults:  map[string]string{"data-token.enabled": strconv.FormatBool(s.DataToken != nil)},
		Overrides: map[string]string{"prefix": prefix},
	}, nil
}

func (s *Server) listDatabases(r *http.Request) (any, error) {
	return page(r, "databases", slices.Sorted(maps.Keys(s.databases))), nil
}

func (s *Server) createDatabase(r *http.Request) (any, error) {
	var request struct{ Name string }
	if err := decode(r, &request); err != nil {
		return nil, err
	}
	if s.databases[request.Name] != nil {
		return nil, refuse(http.StatusConflict, "DATABASE", request.Name)
	}
	s.databases[request.Name] = map[string]*entry{}
	return nil, nil
}

func (s *Server) getDatabase(r *http.Request, _ map[string]*entry) (any, error) {
	name := r.PathValue("database")
	return object{"id": name, "name": name, "location": store.Join(s.warehouse, name+".db"), "options": object{}}, nil
}

func (s *Server) inDatabase(handle func(*http.Request, map[string]*entry) (any, error)) call {
	return func(r *http.Request) (any, error) {
		tables := s.databases[r.PathValue("database")]
		if tables == nil {
			return nil, refuse(http.StatusNotFound, "DATABASE", r.PathValue("database"))
		}
		return handle(r, tables)
	}
}

func (s *Server) onTable(handle func(*http.Request, *entry) (any, error)) call {
	return func(r *http.Request) (any, error) {
		t := s.databases[r.PathValue("database")][r.PathValue("table")]
		if t == nil {
			return nil, refuse(http.StatusNotFound, "TABLE", r.PathValue("table"))
		}
		return handle(r, t)
	}
}
