package managedcatalog

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/table"
)

func TestOnlyTheTokenIsAdmitted(t *testing.T) {
	f := newFixture(t, "table")
	for _, c := range [][3]string{{"secret", "Bearer secret", "200"}, {"secret", "secret", "401"}, {"secret", "Bearer secre", "401"}, {"secret", "", "401"}, {"", "Bearer ", "401"}} {
		request, reply := httptest.NewRequestWithContext(t.Context(), "GET", "/v1/config?warehouse=own", nil), httptest.NewRecorder()
		f.settings.Token = c[0]
		request.Header.Set("Authorization", c[1])
		f.ServeHTTP(reply, request)
		f.same(reply.Code, c[2])
	}
}

func TestBadRequestsAndOtherCallsAreRefused(t *testing.T) {
	f := newFixture(t, "table")
	f.want(404, "GET "+dbPath+"/views/v", "")
	f.want(404, "GET "+dbPath+"/functions/f", "")
	f.want(501, "POST "+dbPath+"/views", "{}")
	f.want(501, "POST "+partitionsPath, "{}")
	f.want(400, "GET /databases/%00", "")
	f.want(400, "POST /databases", strings.Repeat("[", tableschema.MaxJSONDepth+1))
	f.want(413, "POST /databases", strings.Repeat(" ", maxBodyBytes+1))
	for _, name := range []string{"", "..", "../x", "t$files", "a\n", strings.Repeat("x", maxNameBytes+1)} {
		f.create(400, name, "")
	}
	f.create(400, "u", `"bucket": "0"`)
	f.create(409, "t", "")
	f.same(f.want(200, "GET "+dbPath+"/tables", ""), `{"nextPageToken":null,"tables":["t"]}`)
}

func TestANewerDatabaseIsRefused(t *testing.T) {
	f := newFixture(t, "table")
	must(f.db.Change(t.Context(), `INSERT INTO maintd_catalog VALUES (?)`, len(migrations)+1))
	_, err := Open(t.Context(), f.settings)
	f.same(fault.ClassOf(err), fault.Unsupported)
	f.want(500, "POST "+tPath+"/commit", f.proposal(1, "", "a"))
}

func TestNoTwoTablesShareAFolder(t *testing.T) {
	f := newFixture(t, "table")
	rename := `{"source": {"database": "db", "object": "t"}, "destination": {"database": "db", "object": "a b+c"}}`
	f.want(200, "POST /tables/rename", rename)
	f.want(404, "POST /tables/rename", rename)
	f.create(200, "t", "")
	f.want(409, "POST /tables/rename", rename)
	f.same(f.describe("a+b%2Bc").Path, f.table.Path)
	f.same(f.describe("t").Path != f.table.Path, true)

	link := filepath.Join(t.TempDir(), "link")
	f.same(os.Symlink(f.table.Path, link), nil)
	for _, path := range []string{"file://" + f.table.Path + "/", link + "/within", f.settings.Warehouse, f.settings.Warehouse + "/new.db"} {
		f.create(400, "u", `"path": "`+path+`"`)
	}
	f.register(400, "u", link)
	f.register(400, "u", t.TempDir())
}

func TestALocationIsAnAbsoluteFolderBelowTheRoot(t *testing.T) {
	for _, location := range []string{"", "/", "//", "file:/", "file:///", "s3://", "relative", "/a/../b"} {
		if checkLocation(location) == nil {
			t.Errorf("%q was admitted", location)
		}
	}
}

func TestADroppedTableKeepsItsFilesAndCanBeRegisteredAgain(t *testing.T) {
	f := newFixture(t, "table")
	f.history("a", "b")
	f.want(200, "POST "+tPath+"/branches", `{"branch": "x"}`)
	f.want(200, "DELETE "+dbPath, "")
	f.want(404, "GET "+tPath, "")
	f.want(200, "POST /databases", `{"name": "db"}`)

	f.create(400, "t", `"bucket": "3", "path": "`+f.table.Path+`"`)
	f.create(200, "t", `"path": "`+f.table.Path+`"`)
	f.same(f.describe("t$branch_x").IsExternal, true)
	f.want(501, "GET "+tPath+"/snapshot", "")
	f.want(200, "DELETE "+tPath, "")

	f.register(200, "t", f.table.Path)
	f.same(f.want(200, "GET "+tPath+"/branches", ""), `{"branches":["x"]}`)
	f.table = f.describe("t")
	f.same(f.commits(f.proposal(3, "b", "c")), true)
	f.same(*f.head("t").NumFiles, 3)
}

func TestDatabaseOptionsChange(t *testing.T) {
	f := newFixture(t, "table")
	f.want(409, "POST /databases", `{"name": "db"}`)
	f.want(200, "POST "+dbPath, `{"updates": {"a": "1", "b": "2"}}`)
	f.same(f.want(200, "POST "+dbPath, `{"removals": ["a", "c"]}`), `{"missing":["c"],"removed":["a"],"updated":[]}`)
	f.same(get[databaseDescription](f, "GET "+dbPath, "").Options, "map[b:2]")
}

func TestSchemaChangesLandTogetherOrNotAtAll(t *testing.T) {
	f := newFixture(t, "table")
	add := `{"changes": [{"action": "addColumn", "fieldNames": ["r"], "dataType": {"type": "ROW", "fields": [{"id": 0, "name": "x", "type": "INT"}]}}`
	for change, status := range map[string]int{
		`{"action": "dropColumn", "fieldNames": ["dt"]}`:                                400,
		`{"action": "dropColumn", "fieldNames": ["r", "y"]}`:                            404,
		`{"action": "renameColumn", "fieldNames": ["n"], "newName": "r"}`:               409,
		`{"action": "addColumn", "fieldNames": ["m"]}`:                                  400,
		`{"action": "addColumn", "fieldNames": ["m"], "dataType": "INT NOT NULL"}`:      400,
		`{"action": "updateColumnType", "fieldNames": ["n"], "newDataType": "DATE"}`:    400,
		`{"action": "updateColumnNullability", "fieldNames": ["n"]}`:                    400,
		`{"action": "setOption", "key": "path", "value": "/elsewhere"}`:                 400,
		`{"action": "updateColumnPosition", "move": {"fieldName": "n", "type": "AFT"}}`: 400,
	} {
		f.want(status, "POST "+tPath, add+","+change+"]}")
	}
	f.same(f.list("schema"), "[schema-0]")
	f.want(200, "POST "+tPath, add+`, {"action": "dropColumn", "fieldNames": ["n"]}, {"action": "addColumn", "fieldNames": ["n"], "dataType": "INT"}]}`)
	f.same(string(f.describe("t").Schema.Fields), `[{"id":1,"name":"dt","type":"STRING"},`+
		`{"id":2,"name":"r","type":{"type":"ROW","fields":[{"id":3,"name":"x","type":"INT"}]}},{"id":4,"name":"n","type":"INT"}]`)
}

func TestCommandsReachTheCatalogWithNoSocket(t *testing.T) {
	f := newFixture(t, "table")
	s := f.settings
	catalog := must(OpenCatalog(t.Context(), table.CatalogSettings{Name: s.Name, URI: s.URI, Warehouse: s.Warehouse, Properties: s.Properties, Store: s.Store}))
	f.same(must(catalog.Tables(t.Context(), table.AllNamespaces)), "[db.t]")
	f.same(must(catalog.Load(t.Context(), table.Identifier{Database: "db", Table: "t"})).Location(), f.table.Path)
	f.same(catalog.Close(), nil)
}
