package resttest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"maintd/host/internal/format/paimon/restapi"
	"maintd/host/internal/store"
)

const maxFileBytes = 16 << 20

// entry is a table, or a branch under the name TABLE$branch_BRANCH.
type entry struct {
	restapi.Table
	dir        string // holds schema/ and snapshot/
	latest     restapi.TableSnapshot
	partitions []restapi.PartitionStatistics
}

func (t *entry) file(kind string, id int64) string {
	return store.Join(t.dir, kind, kind+"-"+strconv.FormatInt(id, 10))
}

func tableNames(tables map[string]*entry) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(tables)), func(name string) bool { return strings.Contains(name, "$") })
}

func listTables(r *http.Request, tables map[string]*entry) (any, error) {
	return page(r, "tables", tableNames(tables)), nil
}

func listDetails(r *http.Request, tables map[string]*entry) (any, error) {
	var details []restapi.Table
	for _, name := range tableNames(tables) {
		details = append(details, tables[name].Table)
	}
	return page(r, "tableDetails", details), nil
}

func getTable(_ *http.Request, t *entry) (any, error) { return t.Table, nil }

func (s *Server) token(*http.Request, *entry) (any, error) {
	if s.DataToken == nil {
		return nil, refuse(http.StatusNotImplemented, "TABLE", "token")
	}
	return s.DataToken(), nil
}

func (s *Server) dropTable(_ *http.Request, t *entry) (any, error) {
	delete(s.databases[t.Database], t.Name)
	return nil, nil
}

func newEntry(id restapi.Identifier, path string) *entry {
	return &entry{dir: path, Table: restapi.Table{ID: uuid.NewString(), Database: id.Database, Name: id.Object, Path: path, Audit: audit()}}
}

// createTable makes an external table if the schema has the option path.
func (s *Server) createTable(r *http.Request, tables map[string]*entry) (any, error) {
	var request struct {
		Identifier restapi.Identifier
		Schema     restapi.Schema
	}
	if err := decode(r, &request); err != nil {
		return nil, err
	}
	id := request.Identifier
	if tables[id.Object] != nil {
		return nil, refuse(http.StatusConflict, "TABLE", id.Object)
	}
	path, external := request.Schema.Options["path"]
	if !external {
		path = store.Join(s.warehouse, id.Database+".db", id.Object)
	}
	t := newEntry(id, path)
	t.Schema, t.IsExternal, tables[id.Object] = request.Schema, external, t
	return nil, s.writeSchema(r.Context(), t)
}

func (s *Server) writeSchema(ctx context.Context, t *entry) error {
	var fields any
	if err := json.Unmarshal(t.Schema.Fields, &fields); err != nil {
		return err
	}
	data, err := json.Marshal(struct {
		Version        int   `json:"version"`
		ID             int64 `json:"id"`
		HighestFieldID int   `json:"highestFieldId"`
		TimeMillis     int64 `json:"timeMillis"`
		restapi.Schema
	}{3, t.SchemaID, highestID(fields), time.Now().UnixMilli(), t.Schema})
	if err != nil {
		return err
	}
	return s.store.Write(ctx, t.file("schema", t.SchemaID), data)
}

func highestID(node any) (highest int) {
	switch node := node.(type) {
	case object:
		id, _ := node["id"].(float64)
		return max(int(id), highestID(slices.Collect(maps.Values(node))))
	case []any:
		for _, child := range node {
			highest = max(highest, highestID(child))
		}
	}
	return highest
}

// alterTable sets options, and adds columns of primitive types at the end.
func (s *Server) alterTable(r *http.Request, t *entry) (any, error) {
	var request struct {
		Changes []struct {
			Action, Key, Value string
			FieldNames         []string
			DataType           string
		}
	}
	var fields []any
	if err := errors.Join(decode(r, &request), json.Unmarshal(t.Schema.Fields, &fields)); err != nil {
		return nil, err
	}
	options := map[string]string{}
	maps.Copy(options, t.Schema.Options)
	for _, change := range request.Changes {
		switch {
		case change.Action == "setOption":
			options[change.Key] = change.Value
		case change.Action == "addColumn" && len(change.FieldNames) == 1:
			fields = append(fields, object{"id": float64(highestID(fields) + 1), "name": change.FieldNames[0], "type": change.DataType})
		default:
			return nil, refuse(http.StatusNotImplemented, "CHANGE", change.Action)
		}
	}
	encoded, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	t.Schema.Fields, t.Schema.Options, t.SchemaID = encoded, options, t.SchemaID+1
	return nil, s.writeSchema(r.Context(), t)
}

// registerTable adopts a folder. Its partitions' figures count from zero.
func (s *Server) registerTable(r *http.Request, tables map[string]*entry) (any, error) {
	var request struct {
		Identifier restapi.Identifier
		Path       string
	}
	if err := decode(r, &request); err != nil {
		return nil, err
	}
	t := newEntry(request.Identifier, request.Path)
	id, data, err := s.newest(r.Context(), t, "schema")
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data, &t.Schema); err != nil {
		return nil, fmt.Errorf("%s has no schema: %w", t.dir, err)
	}
	t.SchemaID, tables[t.Name] = id, t
	_, t.latest.Snapshot, err = s.newest(r.Context(), t, "snapshot")
	return nil, err
}

// newest reads the schema or snapshot with the highest id, if there is one.
func (s *Server) newest(ctx context.Context, t *entry, kind string) (id int64, data []byte, err error) {
	files, err := s.store.List(ctx, store.Join(t.dir, kind))
	id = -1
	for _, file := range files {
		if n, err := strconv.ParseInt(strings.TrimPrefix(file.Name, kind+"-"), 10, 64); err == nil {
			id = max(id, n)
		}
	}
	if id >= 0 {
		data, err = s.store.Read(ctx, t.file(kind, id), maxFileBytes)
	}
	return id, data, err
}

// createBranch makes an empty branch. It has an id of its own, as in Paimon's own mock.
func (s *Server) createBranch(r *http.Request, t *entry) (any, error) {
	var request struct{ Branch, FromTag string }
	if err := decode(r, &request); err != nil {
		return nil, err
	}
	if request.FromTag != "" {
		return nil, refuse(http.StatusNotImplemented, "TAG", request.FromTag)
	}
	b := newEntry(restapi.Identifier{Database: t.Database, Object: t.Name}.OnBranch(request.Branch), t.Path)
	b.dir, b.Schema, b.SchemaID = store.Join(t.Path, "branch", "branch-"+request.Branch), t.Schema, t.SchemaID
	s.databases[t.Database][b.Name] = b
	return nil, s.writeSchema(r.Context(), b)
}
