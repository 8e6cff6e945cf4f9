package iceberg

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/client/httpapi/gatewaytest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/table"
)

// remote is the fixture's table in a catalog, which its handle reaches through a
// gateway and its appender directly.
type remote struct {
	*fixture
	gateway  *gatewaytest.Gateway
	settings table.CatalogSettings
	catalog  table.Catalog
}

var remoteID = table.Identifier{Database: "db", Table: "t"}

func (f *fixture) behind(server http.Handler, kind string, properties map[string]string) *remote {
	r := &remote{fixture: f, gateway: gatewaytest.Start(f, server)}
	r.settings = table.CatalogSettings{Name: "lake", Type: kind, URI: gatewaytest.Start(f, server).URL, Warehouse: "lake", Properties: properties, Store: f.plain}
	r.open(nil)
	f.appender = appender{f.handle.(*Table)}
	r.settings.URI = r.gateway.URL
	r.open(nil)
	return r
}

func (r *remote) open(more map[string]string) {
	settings := r.settings
	settings.Properties = maps.Clone(settings.Properties)
	maps.Copy(settings.Properties, more)
	r.catalog = must(Format.OpenCatalog(r.Context(), settings))
	r.handle = must(r.catalog.Load(r.Context(), remoteID)).(table.Table)
}

func newRESTRemote(t *testing.T) (*remote, *restStub) {
	f := newFixture(t, map[string]string{"format-version": "2"})
	stub := &restStub{metadata: decodeJSON(f.metadata().Stored), tables: map[string][]string{"db": {"t"}}}
	return f.behind(stub, "rest", map[string]string{"prefix": "ours"}), stub
}

func newGlueRemote(t *testing.T) (*remote, *glueStub) {
	f := newFixture(t, nil)
	stub := &glueStub{record: object{
		"Name": "t", "Description": "kept", "StorageDescriptor": object{"Location": f.dir, "Future": "kept"},
		"Parameters": object{"table_type": "ICEBERG", "metadata_location": f.metadata().File, "team": "kept"},
	}}
	properties := map[string]string{"glue.region": "eu-west-1", "glue.id": "123", "glue.access-key-id": "dummy", "glue.secret-access-key": "dummy"}
	return f.behind(stub, "glue", properties), stub
}

var remotes = map[string]func(*testing.T) *remote{
	"rest": func(t *testing.T) *remote { r, _ := newRESTRemote(t); return r },
	"glue": func(t *testing.T) *remote { r, _ := newGlueRemote(t); return r },
}

// landedOnce checks the table after a rewrite of partition a, and appends to b.
func (r *remote) landedOnce() {
	r.Helper()
	r.expect(int(r.nextID) - 1)
	rewrites := slices.DeleteFunc(r.metadata().Snapshots, func(s *meta.Snapshot) bool { return s.Summary["operation"] != "replace" })
	if len(rewrites) != 1 {
		r.Fatalf("the rewrite landed %d times", len(rewrites))
	}
}

func TestARewriteLandsOnceWhateverBecomesOfItsRequest(t *testing.T) {
	for kind, newRemote := range remotes {
		for name := range gatewaytest.Mishaps(nil) {
			t.Run(kind+"/"+name, func(t *testing.T) {
				t.Parallel()
				r := newRemote(t)
				p, faults := r.prepare(), gatewaytest.Mishaps(func() { r.append("b") })[name]
				r.gateway.Inject(faults...)
				r.check(r.commit(p))
				r.landedOnce()
				if r.gateway.Commits() < len(faults) {
					t.Fatal("a fault was not met")
				}
			})
		}
	}
}

func TestARewriteThatLandsAfterMaintdGaveUpHasItsFiles(t *testing.T) {
	for _, newRemote := range remotes {
		r := newRemote(t)
		p, late := r.prepare(), make(chan gatewaytest.Forward, 1)
		r.gateway.Inject(func(w http.ResponseWriter, forward gatewaytest.Forward) {
			late <- forward
			r.gateway.SetDown(true)
			w.WriteHeader(http.StatusGatewayTimeout)
		})
		r.refused(r.commit(p), fault.Unknown, "files stay")
		r.gateway.SetDown(false)
		(<-late)()
		r.landedOnce()
	}
}

func TestARefusedCommitIsNotRepeatedAndLeavesNothing(t *testing.T) {
	for _, newRemote := range remotes {
		for _, status := range []int{http.StatusForbidden, http.StatusBadRequest} {
			r := newRemote(t)
			p, before := r.prepare(), r.metadataFiles()
			r.gateway.Inject(gatewaytest.Answer(status))
			r.refused(r.commit(p), fault.Failed, strconv.Itoa(status))
			if after := r.metadataFiles(); !slices.Equal(before, after) || r.gateway.Commits() != 1 {
				t.Fatalf("%d commits left %v of %v", r.gateway.Commits(), after, before)
			}
		}
	}
}

func TestARESTCommitIsNotAppliedOnTopOfWhatItDependsOn(t *testing.T) {
	for name, change := range map[string]func(m object){
		"another branch's commit": func(m object) { m["last-sequence-number"] = json.Number("3") },
		"a new schema": func(m object) {
			next := maps.Clone(m["schemas"].([]any)[0].(object))
			next["schema-id"] = json.Number("1")
			m["schemas"], m["current-schema-id"] = append(m["schemas"].([]any), next), next["schema-id"]
		},
		"another table": func(m object) { m["table-uuid"] = "other" },
	} {
		r, stub := newRESTRemote(t)
		p := r.prepare()
		r.gateway.Inject(func(w http.ResponseWriter, forward gatewaytest.Forward) {
			stub.with(func() { change(stub.metadata); stub.version++ })
			gatewaytest.Pass(w, forward)
		})
		err := r.commit(p)
		if name == "another table" {
			r.refused(err, fault.Conflict, "dropped")
			continue
		}
		r.check(err)
		if r.gateway.Commits() != 2 {
			t.Errorf("%s: %d commits, want 2", name, r.gateway.Commits())
		}
	}
}

func TestEveryPartOfAChangeBecomesAnUpdate(t *testing.T) {
	current := newFixture(t, nil).metadata()
	for field := range reflect.TypeFor[meta.Change]().Fields() {
		var change meta.Change
		switch field.Name {
		case "Branch":
			continue
		case "RemoveSnapshots":
			change.RemoveSnapshots = &meta.RemoveSnapshots{Snapshots: map[int64]bool{1: true}}
		case "RemoveStatistics":
			change.RemoveStatistics = &meta.RemoveStatistics{Columns: []int64{1}}
		case "AddSnapshots":
			change.AddSnapshots = &meta.AddSnapshots{Snapshots: current.Snapshots}
		default:
			reflect.ValueOf(&change).Elem().FieldByIndex(field.Index).Set(reflect.New(field.Type.Elem()))
		}
		if len(must(current.Updates(change)).Updates) == 0 {
			t.Errorf("a REST catalog would never hear of Change.%s", field.Name)
		}
	}
}

func TestRESTListsNestedNamespacesAndLoadsLittleToIdentify(t *testing.T) {
	r, stub := newRESTRemote(t)
	stub.with(func() {
		stub.tables = map[string][]string{"db": {"t", "u", "v"}, "db\x1fsub": {"w"}, "a.b": {"x"}, "empty": nil}
	})
	r.open(map[string]string{"rest-page-size": "2"})
	ids := must(r.catalog.Tables(t.Context(), table.AllNamespaces))
	if got := fmt.Sprint(ids); got != "[a.b.x db.sub.w db.t db.u db.v]" {
		t.Fatal(got)
	}
	before := stub.count("/tables/")
	if id, found, err := r.catalog.Identify(t.Context(), "file:"+r.dir+"/"); id != remoteID || !found || stub.count("/tables/") != before+1 {
		t.Fatal(id, found, err, stub.seen)
	}
	if _, found, err := r.catalog.Identify(t.Context(), r.dir+"2"); found || err != nil {
		t.Fatal(found, err)
	}
	for _, id := range ids {
		must(r.catalog.Load(t.Context(), id))
	}
	_, err := r.catalog.Load(t.Context(), table.Identifier{Database: "db", Table: "gone"})
	r.refused(err, fault.Usage, "no table")

	r.settings.Warehouse = "pond"
	_, err = Format.OpenCatalog(t.Context(), r.settings)
	r.refused(err, fault.Usage, "warehouse")
}

func TestRESTAuthorizesInEachWay(t *testing.T) {
	for want, properties := range map[string]map[string]string{
		"Bearer fixed":                    {"token": "fixed"},
		"Bearer id+se:cret+catalog":       {"credential": "id:se:cret"},
		"Bearer +secret+all":              {"credential": "secret", "scope": "all", "oauth2-server-uri": "/v1/oauth/tokens"},
		"AWS4-HMAC-SHA256 Credential=key": {"rest.auth.type": "sigv4", "rest.signing-region": "eu-west-1", "rest.access-key-id": "key", "rest.secret-access-key": "dummy"},
	} {
		r, stub := newRESTRemote(t)
		r.open(properties)
		r.check(r.commit(r.prepare()))
		if stub.count("/v1/config "+want) != 1 || stub.count("POST /v1/ws/1/namespaces/db/tables/t "+want) != 1 || stub.count("oauth") > 1 {
			t.Errorf("want %s in %v", want, stub.seen)
		}
	}
	r, stub := newRESTRemote(t)
	stub.with(func() { stub.extra = object{"config": object{"token": "table"}} })
	r.check(r.commit(r.prepare()))
	if stub.count("Bearer table") != 1 {
		t.Errorf("the table's own token was not used for the commit alone: %v", stub.seen)
	}
}

func TestVendedCredentialsAreUsedAndRenewed(t *testing.T) {
	t.Parallel()
	var authorization atomic.Value
	s3 := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { authorization.Store(r.Header.Get("Authorization")) }))
	defer s3.Close()
	r, stub := newRESTRemote(t)
	vend := func(key string) {
		expires := strconv.FormatInt(time.Now().UnixMilli(), 10)
		keys := object{"s3.access-key-id": key, "s3.secret-access-key": "dummy", "s3.session-token-expires-at-ms": expires}
		stub.with(func() {
			stub.extra = object{
				"config":              object{"s3.endpoint": s3.URL, "s3.path-style-access": "true"},
				"storage-credentials": []object{{"prefix": "s3://lake", "config": keys}},
			}
		})
	}
	vend("first")
	r.open(map[string]string{"s3.endpoint": s3.URL, "s3.path-style-access": "true", "s3.access-key-id": "own", "s3.secret-access-key": "dummy"})
	for _, key := range []string{"first", "second"} {
		if key == "second" {
			vend(key)
			time.Sleep(1100 * time.Millisecond)
		}
		r.check(r.handle.Store().Write(t.Context(), "s3://lake/f", nil))
		if !strings.Contains(authorization.Load().(string), key) {
			t.Fatalf("want %s in %s", key, authorization.Load())
		}
	}

	stub.with(func() { stub.extra = object{"config": object{"s3.remote-signing-enabled": "true"}} })
	_, err := must(Format.OpenCatalog(t.Context(), r.settings)).Load(t.Context(), remoteID)
	r.refused(err, fault.Unsupported, "remote signing")
}

func TestGlueKeepsTheRestOfItsRecord(t *testing.T) {
	r, stub := newGlueRemote(t)
	before := r.metadata().File
	stub.fail = "OperationTimeoutException"
	r.check(r.commit(r.prepare()))
	r.landedOnce()
	must(os.Stat(before))
	if text := string(must(json.Marshal(stub.record))); strings.Count(text, "kept") != 3 || strings.Contains(text, "VersionId") ||
		stub.record["Parameters"].(object)["previous_metadata_location"] != before {
		t.Fatal(text)
	}

	if ids := must(r.catalog.Tables(t.Context(), table.AllNamespaces)); !slices.Equal(ids, []table.Identifier{remoteID}) {
		t.Fatal(ids)
	}
	if id, _, err := r.catalog.Identify(t.Context(), r.dir); id != remoteID {
		t.Fatal(id, err)
	}
	_, err := r.catalog.Load(t.Context(), table.Identifier{Database: "db", Table: "hive"})
	r.refused(err, fault.Unsupported, "not an Iceberg table")
	_, err = r.catalog.Load(t.Context(), table.Identifier{Database: "db", Table: "gone"})
	r.refused(err, fault.Usage, "no table")
}

func TestRESTSendsEachServiceOnlyWhatIsMeantForIt(t *testing.T) {
	r, stub := newRESTRemote(t)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		isToken := request.URL.Path == "/token/"
		if hasKey := request.Header.Get("X-Key") != ""; hasKey == isToken {
			t.Errorf("%s has the catalog's header: %v", request.URL.Path, hasKey)
		}
		sendJSON(w, 200, object{"access_token": "issued", "overrides": object{"uri": r.gateway.URL, "prefix": "ws/1"}})
	}))
	defer front.Close()
	r.settings.URI = front.URL + "/catalog"
	r.open(map[string]string{"credential": "id:secret", "oauth2-server-uri": front.URL + "/token/", "header.X-Key": "key"})
	if stub.count("Bearer issued") != 1 {
		t.Fatalf("the table was not loaded from the address that the server named: %v", stub.seen)
	}
}
