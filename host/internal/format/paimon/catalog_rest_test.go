package paimon

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/retry"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/client/httpapi"
	"maintd/host/internal/format/client/httpapi/gatewaytest"
	"maintd/host/internal/format/paimon/commit"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/restapi"
	"maintd/host/internal/format/paimon/restapi/resttest"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// served is the fixture's table in a REST catalog, which its handle reaches through a
// gateway and its writer directly.
type served struct {
	*fixture
	server   *resttest.Server
	gateway  *gatewaytest.Gateway
	admin    *httpapi.Client
	settings table.CatalogSettings
}

const servedTable = "/db/tables/t"

func newServed(t *testing.T, ids ...int64) *served {
	s := &served{fixture: newFixture(t, nil, ids...)}
	s.server = resttest.New(t.TempDir(), s.disk)
	s.gateway = gatewaytest.Start(t, s.server)
	s.settings = table.CatalogSettings{
		Name: "lake", Type: "rest", URI: gatewaytest.Start(t, s.server).URL, Warehouse: resttest.Name,
		Properties: map[string]string{"token": resttest.Token}, Store: s.disk,
	}
	s.admin = must(httpapi.New(s.settings.URI+"/v1/main/databases", map[string]string{"header.Authorization": "Bearer " + resttest.Token}))
	s.post("", map[string]any{"name": "db"})
	s.register("t", s.dir)
	s.writer.(*sampleAppender).branch.Table = must(s.load("t")).(*Table).Table
	s.settings.URI = s.gateway.URL
	s.table = must(s.load("t")).(*Table)
	s.table.Retry = retry.Policy{Limit: 5}
	return s
}

// post expects the empty reply of a success.
func (s *served) post(path string, body any) {
	s.Helper()
	if err := s.admin.Do(s.Context(), httpapi.Request{Path: path, Body: body}, new(any)); !httpapi.HasStatus(err, http.StatusOK) {
		s.Fatal(err)
	}
}

func (s *served) register(name, path string) {
	s.post("/db/register", map[string]any{"identifier": restapi.Identifier{Database: "db", Object: name}, "path": path})
}

func (s *served) catalog() table.Catalog { return must(Format.OpenCatalog(s.Context(), s.settings)) }

func (s *served) load(name string) (table.Table, error) {
	loaded, err := s.catalog().Load(s.Context(), table.Identifier{Database: "db", Table: name})
	if err != nil {
		return nil, err
	}
	return table.WithSnapshots(loaded)
}

func (s *served) wantFailure(err error, class fault.Class, words string) {
	s.Helper()
	if err == nil || fault.ClassOf(err) != class || !strings.Contains(err.Error(), words) {
		s.Fatalf("got %v, want an error of class %s about %q", err, class.Code(), words)
	}
}

func (s *served) wantOneCompaction(id int64, ids ...int64) {
	s.Helper()
	s.wantIDs(ids...)
	history := must(s.table.Snapshots(s.Context(), "", time.Time{}))
	history = slices.DeleteFunc(history, func(c table.Snapshot) bool { return c.Kind != meta.KindCompact })
	if len(history) != 1 || history[0].ID != id {
		s.Fatalf("the compactions are %v, want only %d", history, id)
	}
}

func TestARESTCommitLandsOnceWhateverBecomesOfItsRequest(t *testing.T) {
	for name := range gatewaytest.Mishaps(nil) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, ids := newServed(t, 1, 2), []int64{1, 2}
			p, faults := s.rewrite(2), gatewaytest.Mishaps(func() { s.append(3); ids = append(ids, 3) })[name]
			s.gateway.Inject(faults...)
			id := must(p.commit())
			s.wantOneCompaction(id, ids...)
			if s.gateway.Commits() < len(faults) {
				t.Fatal("a fault was not met")
			}
		})
	}
}

func TestARESTCommitThatLandsAfterMaintdGaveUpHasItsFiles(t *testing.T) {
	s := newServed(t, 1, 2)
	p, late := s.rewrite(2), make(chan gatewaytest.Forward, 1)
	s.gateway.Inject(func(w http.ResponseWriter, forward gatewaytest.Forward) {
		late <- forward
		s.gateway.SetDown(true)
		w.WriteHeader(http.StatusGatewayTimeout)
	})
	_, err := p.commit()
	s.wantFailure(err, fault.Unknown, "files are kept")
	s.gateway.SetDown(false)
	(<-late)()
	s.wantOneCompaction(3, 1, 2)
}

func TestARefusedRESTCommitLeavesNothing(t *testing.T) {
	s := newServed(t, 1, 2)
	s.gateway.Inject(gatewaytest.Answer(http.StatusForbidden))
	s.rewrite(2).wantRefused(fault.Failed, "403")

	p := s.rewrite(2)
	s.register("t", s.dir)
	p.wantRefused(fault.Conflict, "another has taken its name")
}

func TestTheCatalogSaysWhichSnapshotAndSchemaAreTheLatest(t *testing.T) {
	s := newServed(t, 1, 2)
	s.editJSON("snapshot/snapshot-2", "snapshot/snapshot-3", map[string]any{"id": 3})
	s.editJSON("schema/schema-0", "schema/schema-1", map[string]any{"id": 1})
	if scan := s.scan(); scan.Snapshot.ID != 2 || must(scan.Branch.LatestSchema(t.Context())).ID != 0 {
		t.Fatal("files that the catalog never took were read")
	}
}

func TestARESTCommitReportsSignedChangesByPartitionName(t *testing.T) {
	s := newServed(t, 1, 2, 3)
	var before int64
	for _, file := range s.scan().Units()[0].Files {
		before += file.Size
	}
	p := s.rewrite(3)
	must(p.commit())
	must(0, s.writer.Append(t.Context(), [][][]schema.Value{{{int64(4), nil}}, {{int64(5), " "}}}))

	var reply struct{ Partitions []restapi.PartitionStatistics }
	must(0, s.admin.Do(t.Context(), httpapi.Request{Path: servedTable + "/partitions"}, &reply))
	compacted, unnamed := reply.Partitions[0], reply.Partitions[1]
	if compacted.Spec["part"] != "a" || compacted.FileCount != -2 || compacted.RecordCount != 0 || compacted.LastFileCreationTime <= 0 ||
		compacted.FileSizeInBytes != p.rewritten[0].Outputs[0].Size-before || unnamed.Spec["part"] != "__DEFAULT_PARTITION__" || unnamed.RecordCount != 2 {
		t.Fatalf("%+v", reply)
	}
}

func TestRESTListsIdentifiesAndRefusesByName(t *testing.T) {
	s := newServed(t, 1)
	current := must(must(restapi.Connect(t.Context(), nil, s.settings.URI, resttest.Name, s.settings.Properties)).Table(t.Context(), restapi.Identifier{Database: "db", Object: "t"}))
	for name, options := range map[string]map[string]string{"a b/c": nil, "format": {"type": "format-table"}, "outside": {"path": t.TempDir()}} {
		current.Schema.Options = options
		s.post("/db/tables", map[string]any{"identifier": restapi.Identifier{Database: "db", Object: name}, "schema": current.Schema})
	}
	if got := fmt.Sprint(must(s.catalog().Tables(t.Context(), table.AllNamespaces))); got != "[db.a b/c db.format db.outside db.t]" {
		t.Fatal(got)
	}
	if empty := must(must(s.load("a b/c")).Scan(t.Context(), table.ScanOptions{})); empty.Info().Snapshot != nil {
		t.Fatal("a new table has a snapshot")
	}
	if _, direct := must(s.load("outside")).(*Table).Publisher.(commit.FilePublisher); !direct {
		t.Fatal("an external table would be committed to through the server")
	}
	_, err := s.load("format")
	s.wantFailure(err, fault.Unsupported, "type=format-table")
	_, err = s.load("gone")
	s.wantFailure(err, fault.Usage, "no table")
	_, err = s.load("t$files")
	s.wantFailure(err, fault.Usage, "system table")

	plain := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.URL.Path = strings.Replace(r.URL.Path, "table-details", "unknown", 1)
		s.server.ServeHTTP(w, r)
	}))
	defer plain.Close()
	for _, s.settings.URI = range []string{s.gateway.URL, plain.URL} {
		if id, found, err := s.catalog().Identify(t.Context(), "file:"+s.dir); id.Table != "t" || !found {
			t.Fatal(id, err)
		}
	}

	s.settings.Properties["token"] = "wrong"
	_, err = Format.OpenCatalog(t.Context(), s.settings)
	s.wantFailure(err, fault.Failed, "check the credentials")
	s.settings.Properties["token.provider"] = "dlf"
	_, err = Format.OpenCatalog(t.Context(), s.settings)
	s.wantFailure(err, fault.Unsupported, "dlf")
}

func TestDataTokensAreRenewed(t *testing.T) {
	t.Parallel()
	var authorization atomic.Value
	s3 := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { authorization.Store(r.Header.Get("Authorization")) }))
	defer s3.Close()
	s, issued := newServed(t), 0
	s.server.DataToken = func() restapi.DataToken {
		issued++
		token := map[string]string{"s3.access-key": fmt.Sprint("key-", min(issued, 2)), "s3.secret-key": "dummy"}
		return restapi.DataToken{Token: token, ExpiresAtMillis: time.Now().UnixMilli()}
	}
	s.settings.Properties["s3.endpoint"], s.settings.Properties["s3.path.style.access"] = s3.URL, "true"
	s.settings.Store = store.New(s.settings.Properties)
	files := must(s.load("t")).Store()
	time.Sleep(1100 * time.Millisecond)
	must(0, files.Write(t.Context(), "s3://lake/f", nil))
	if !strings.Contains(authorization.Load().(string), "key-2") {
		t.Fatal(authorization.Load())
	}
}
