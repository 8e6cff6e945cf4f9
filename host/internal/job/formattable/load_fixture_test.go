package formattable

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	parquetschema "github.com/apache/arrow-go/v18/parquet/schema"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/managedcatalog"
	"maintd/host/internal/format/paimon"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

func sure[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// loadCatalog is a managed catalog with the database db.
type loadCatalog struct {
	table.Catalog
	server *managedcatalog.Catalog
	tables int
}

func newLoadCatalog(t *testing.T) *loadCatalog {
	t.Parallel()
	dir, files := t.TempDir(), store.New(nil)
	server := sure(managedcatalog.Open(t.Context(), managedcatalog.Settings{Name: "own", URI: "sqlite:" + dir + "/catalog.db", Warehouse: dir + "/lake", Token: "t", Store: files}))
	t.Cleanup(func() { _ = server.Close() })
	c := &loadCatalog{server: server, Catalog: sure(paimon.OpenServedCatalog(t.Context(), server.Direct(table.CatalogSettings{Store: files}), server))}
	c.post("databases", map[string]any{"name": "db"})
	return c
}

func (c *loadCatalog) post(path string, body any) {
	request, reply := httptest.NewRequest(http.MethodPost, "/v1/paimon/"+path, bytes.NewReader(sure(json.Marshal(body)))), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer t")
	if c.server.ServeHTTP(reply, request); reply.Code != http.StatusOK {
		panic(reply.Body.String())
	}
}

// loadCase is a format table and a source folder.
type loadCase struct {
	*testing.T
	table   *Table
	columns schema.Schema
	source  string
}

// create makes a table partitioned by the given keys, of dt and hr.
func (c *loadCatalog) create(t *testing.T, keys string, options ...string) *loadCase {
	c.tables++
	name := fmt.Sprint("t", c.tables)
	all := map[string]string{"type": "format-table", "file.format": "parquet", "metastore.partitioned-table": fmt.Sprint(keys != "")}
	for _, option := range options {
		key, value, _ := strings.Cut(option, "=")
		all[key] = value
	}
	c.post("databases/db/tables", map[string]any{
		"identifier": map[string]string{"database": "db", "object": name},
		"schema": map[string]any{
			"fields":        json.RawMessage(`[{"id":0,"name":"id","type":"BIGINT"},{"id":1,"name":"dt","type":"STRING"},{"id":2,"name":"hr","type":"INT"}]`),
			"partitionKeys": strings.Fields(keys), "primaryKeys": []string{}, "options": all,
		},
	})
	loaded := sure(c.Load(t.Context(), table.Identifier{Database: "db", Table: name}))
	return &loadCase{t, sure(Open(loaded, "load")), loaded.(table.FormatTable).Columns(), t.TempDir()}
}

func parquetOf(rows int) []byte {
	var out bytes.Buffer
	id := parquetschema.NewInt64Node("id", parquet.Repetitions.Required, -1)
	writer := file.NewParquetWriter(&out, sure(parquetschema.NewGroupNode("schema", parquet.Repetitions.Required, parquetschema.FieldList{id}, -1)))
	sure(sure(sure(writer.AppendRowGroupChecked()).NextColumn()).(*file.Int64ColumnChunkWriter).WriteBatch(make([]int64, rows), nil, nil))
	sure(0, writer.Close())
	return out.Bytes()
}

func putFile(root, name string, content []byte) {
	sure(0, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o750))
	sure(0, os.WriteFile(filepath.Join(root, name), content, 0o600))
}

// staged returns the case with a new source, of Parquet files with so many rows.
func (c *loadCase) staged(rows map[string]int) *loadCase {
	next := *c
	next.source = c.TempDir()
	for name, n := range rows {
		putFile(next.source, name, parquetOf(n))
	}
	return &next
}

func (c *loadCase) try(request LoadRequest) (*Loaded, error) {
	request.From, request.Columns = c.source, c.columns
	return c.table.Load(c.Context(), request)
}

func (c *loadCase) load(request LoadRequest) *Loaded {
	c.Helper()
	loaded, err := c.try(request)
	if err != nil {
		c.Fatal(err)
	}
	return loaded
}

func (c *loadCase) refuses(request LoadRequest, class fault.Class, want string) {
	c.Helper()
	before := treeOf(c.table.Location)
	if _, err := c.try(request); err == nil || fault.ClassOf(err) != class || !strings.Contains(err.Error(), want) {
		c.Errorf("got %v, want class %d and %q", err, class, want)
	}
	if after := treeOf(c.table.Location); after != before {
		c.Errorf("a refused load left %s", after)
	}
}

// treeOf describes every file under a folder.
func treeOf(root string) (tree string) {
	_ = filepath.WalkDir(store.LocalPath(root), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			info := sure(entry.Info())
			tree += fmt.Sprintln(path, info.Size(), info.ModTime())
		}
		return nil
	})
	return tree
}

// read measures the partitions as a reader finds them.
func (c *loadCase) read() []Measured {
	var partitions []Partition
	if c.table.Registry != nil {
		partitions = sure(c.table.Registered(c.Context()))
	} else {
		partitions = sure(c.table.Discover(c.Context(), c.table.Store, c.table.Location, 1))
	}
	return sure(c.table.measure(c.Context(), sortedByPath(partitions), 1, true))
}

// holds checks each partition's rows, and that the catalog's figures are true.
func (c *loadCase) holds(want ...string) {
	c.Helper()
	var got []string
	for _, m := range c.read() {
		got = append(got, fmt.Sprintf("%s:%d", m.Path, m.Found.Rows))
		m.Found.LastCreated = m.Figures.LastCreated
		if c.table.Registry != nil && (m.Figures != m.Found || m.Figures.LastCreated.IsZero()) {
			c.Errorf("%s has %+v, and the catalog says %+v", m.Path, m.Found, m.Figures)
		}
	}
	if !slices.Equal(got, want) {
		c.Errorf("the table holds %q, want %q", got, want)
	}
}
