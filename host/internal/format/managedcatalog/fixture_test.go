package managedcatalog

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"maintd/host/internal/format/paimon/restapi"
	"maintd/host/internal/store"
	"maintd/host/internal/store/storetest"
)

const (
	dbPath  = "/databases/db"
	tPath   = dbPath + "/tables/t"
	columns = `"fields": [{"id": 0, "name": "n", "type": "INT"}, {"id": 1, "name": "dt", "type": "STRING"}]`
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fixture is one process's view of a catalog with the table db.t, partitioned by dt.
type fixture struct {
	*testing.T
	*Catalog
	files *storetest.Faulty
	table restapi.Table
}

func newFixture(t *testing.T, kind string) *fixture {
	t.Parallel()
	settings := Settings{Name: "own", Warehouse: t.TempDir(), Token: "secret"}
	settings.URI, settings.Properties = newDatabase(t)
	f := (&fixture{T: t, Catalog: &Catalog{settings: settings}}).another()
	f.want(200, "POST /databases", `{"name": "db"}`)
	f.create(200, "t", fmt.Sprintf(`"type": %q`, kind))
	f.table = f.describe("t")
	return f
}

// another opens the same catalog as a second process would.
func (f *fixture) another() *fixture {
	other, settings := &fixture{T: f.T, files: storetest.Wrap(store.New(nil)), table: f.table}, f.settings
	settings.Store = other.files
	other.Catalog = must(Open(f.Context(), settings))
	f.Cleanup(func() { _ = other.Close() })
	return other
}

func (f *fixture) send(call, body string) (int, string) {
	method, path, _ := strings.Cut(call, " ")
	request, reply := httptest.NewRequestWithContext(f.Context(), method, "/v1/"+prefix+path, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer secret")
	f.ServeHTTP(reply, request)
	return reply.Code, strings.TrimSpace(reply.Body.String())
}

func (f *fixture) want(status int, call, body string) string {
	f.Helper()
	got, reply := f.send(call, body)
	if got != status {
		f.Fatalf("%.200s %.300s: got %d %s, want %d", call, body, got, reply, status)
	}
	return reply
}

func (f *fixture) same(got, want any) {
	f.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		f.Fatalf("got %v, want %v", got, want)
	}
}

func get[T any](f *fixture, call, body string) (reply T) {
	f.Helper()
	if err := json.Unmarshal([]byte(f.want(http.StatusOK, call, body)), &reply); err != nil {
		f.Fatal(err)
	}
	return reply
}

func (f *fixture) create(status int, name, options string) {
	f.Helper()
	f.want(status, "POST "+dbPath+"/tables", fmt.Sprintf(
		`{"identifier": {"database": "db", "object": %q}, "schema": {%s, "partitionKeys": ["dt"], "options": {%s}}}`, name, columns, options))
}

func (f *fixture) register(status int, name, path string) {
	f.Helper()
	f.want(status, "POST "+dbPath+"/register", fmt.Sprintf(`{"identifier": {"database": "db", "object": %q}, "path": %q}`, name, path))
}

func (f *fixture) describe(name string) restapi.Table {
	return get[restapi.Table](f, "GET "+dbPath+"/tables/"+name, "")
}

// proposal adds a file of 100 bytes and 10 rows, as each before it has.
func (f *fixture) proposal(id int, base, uuid string) string {
	base = `"` + base + `"`
	if base == `""` {
		base = "null"
	}
	return fmt.Sprintf(`{"tableId": %q, "baseSnapshotUuid": %s, "snapshot": {"id": %d, "uuid": %q, "schemaId": 0, "commitKind": "APPEND",
		"baseManifestList": "b", "deltaManifestList": "d", "totalRecordCount": %d, "commitIdentifier": 9223372036854775807, "future": {"x": [1]}},
		"statistics": [{"spec": {"dt": "1"}, "recordCount": 10, "fileSizeInBytes": 100, "fileCount": 1}]}`, f.table.ID, base, id, uuid, 10*id)
}

func (f *fixture) commits(body string) bool {
	f.Helper()
	return get[struct{ Success bool }](f, "POST "+tPath+"/commit", body).Success
}

// history commits a snapshot for each UUID.
func (f *fixture) history(uuids ...string) {
	f.Helper()
	for i, uuid := range uuids {
		f.same(f.commits(f.proposal(i+1, append([]string{""}, uuids...)[i], uuid)), true)
	}
}

func (f *fixture) head(name string) snapshot {
	return get[struct{ Snapshot struct{ Snapshot snapshot } }](f, "GET "+dbPath+"/tables/"+name+"/snapshot", "").Snapshot.Snapshot
}

func (f *fixture) file(name string) string {
	return string(must(os.ReadFile(filepath.Join(f.table.Path, name))))
}

func (f *fixture) put(name, text string) {
	f.same(f.files.Write(f.Context(), store.Join(f.table.Path, name), []byte(text)), nil)
}

func (f *fixture) list(dir string) (names []string) {
	for _, file := range must(store.New(nil).List(f.Context(), store.Join(f.table.Path, dir))) {
		names = append(names, file.Name)
	}
	return names
}
