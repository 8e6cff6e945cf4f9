package web

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/job"
	"maintd/host/internal/job/compact"
	"maintd/host/internal/service/api"
)

func TestListenRefusesBadSettings(t *testing.T) {
	taken := strings.TrimPrefix(serve(t, &fake{}, Settings{}).URL(), "http://")
	_, err := Listen(&fake{}, Settings{Address: taken})
	wantError(t, err, "is in use")
	for words, settings := range map[string]Settings{
		"HOST:PORT":              {Address: "7655"},
		"open to other machines": {Address: ":0"},
		"both or neither":        {Address: "127.0.0.1:0", TLSKey: "key.pem"},
		"line break":             {Address: "127.0.0.1:0", Token: "secret\n"},
	} {
		_, err := settings.check("[daemon]")
		wantError(t, err, words)
	}
}

func TestEveryRouteButTheProbesNeedsTheToken(t *testing.T) {
	daemon := &fake{status: api.Status{Ready: true}}
	server := serve(t, daemon, Settings{Token: "secret"})
	for _, route := range routes(daemon, quiet) {
		path := strings.Replace(route.path, "{id}", "1", 1)
		for _, header := range []string{"", "secret", "Bearer", "Bearer secre", "Bearer secrets", "Basic secret"} {
			want := http.StatusUnauthorized
			if path == "/healthz" || path == "/readyz" {
				want = http.StatusOK
			}
			if got := send(t, server, route.method, path, `{"table": "t"}`, "Authorization", header); got.status != want {
				t.Errorf("%s with %q: got %d, want %d", path, header, got.status, want)
			}
		}
		if got := send(t, server, route.method, path, "", "Authorization", "bearer secret", "Host", "maintd.test"); got.status == 401 || got.status == 403 {
			t.Errorf("%s with the token: %s", path, got.body)
		}
	}
	if len(daemon.triggered()) != 0 {
		t.Error("a job was triggered")
	}
}

func TestDashboardLoadsWithoutTheTokenAndCannotBeFramed(t *testing.T) {
	server := serve(t, &fake{}, Settings{Token: "secret"})
	for _, route := range dashboardRoutes() {
		got := send(t, server, http.MethodGet, strings.TrimSuffix(route.path, "{$}"), "")
		if got.status != http.StatusOK || got.header.Get("Content-Type") == "" || !strings.Contains(got.header.Get("Content-Security-Policy"), "frame-ancestors 'none'") {
			t.Errorf("%s: got %d with %v", route.path, got.status, got.header)
		}
	}
}

func TestOtherSitesAreRefused(t *testing.T) {
	daemon := &fake{}
	server := serve(t, daemon, Settings{})
	for _, c := range []struct {
		method, header, value string
		want                  int
	}{
		{"POST", "Origin", "http://other.test", 403},
		{"POST", "Origin", "null", 403},
		{"POST", "Sec-Fetch-Site", "same-site", 403},
		{"GET", "Sec-Fetch-Site", "cross-site", 403},
		{"POST", "Content-Type", "text/plain", 415},
		{"POST", "Content-Type", "", 415},
		{"POST", "Host", "rebound.test", 403},
		{"GET", "Host", "127.0.0.1.rebound.test:7655", 403},
		{"GET", "Host", "localhost:7655", 200},
		{"GET", "Host", "[::1]:7655", 200},
	} {
		if got := send(t, server, c.method, "/api/v1/jobs", `{"table": "t"}`, c.header, c.value); got.status != c.want {
			t.Errorf("%v: got %d %s", c, got.status, got.body)
		}
	}
	if len(daemon.triggered()) != 0 {
		t.Error("a job was triggered")
	}
	if got := send(t, server, "POST", "/api/v1/jobs", `{"table": "t"}`, "Origin", server.URL()); got.status != http.StatusAccepted {
		t.Errorf("the daemon's own page got %d %s", got.status, got.body)
	}
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	daemon := &fake{}
	server := serve(t, daemon, Settings{})
	for _, c := range []struct {
		request, body string
		status        int
		words         string
	}{
		{"POST jobs", `{"table": "t", "partition": "dt=1"}`, 400, `unknown key "partition"`},
		{"POST jobs", `{"Table": "t"}`, 400, `unknown key "Table"`},
		{"POST jobs", `{"table": "t", "where": "a = 1", "where": null}`, 400, "twice"},
		{"POST jobs", `{"table": "t", "full": "yes"}`, 400, "full cannot be a JSON string"},
		{"POST jobs", `{"table": "t"} {}`, 400, "not one JSON object"},
		{"POST jobs", `null`, 400, "not one JSON object"},
		{"POST jobs", strings.Repeat("[", 100_000), 400, "not one JSON object"},
		{"POST jobs", ``, 400, "table is missing"},
		{"POST jobs", `{"table": "` + strings.Repeat("x", maxBodyBytes) + `"}`, 413, "over the limit"},
		{"POST jobs?where=a", `{"table": "t"}`, 400, `unknown parameter "where"`},
		{"POST resume", `{}`, 400, "pattern is missing"},
		{"POST jobs/1/cancel", `{"force": true}`, 400, `unknown key "force"`},
		{"GET jobs/one", ``, 400, "whole number"},
		{"GET jobs?limit=1001", ``, 400, "from 1 to 1000"},
		{"GET jobs?table=a&table=b", ``, 400, "twice"},
		{"GET jobs?table=100%", ``, 400, "percent-encode"},
		{"GET tables?offset=-1", ``, 400, "offset"},
		{"GET tables?state=sick", ``, 400, "healthy"},
		{"GET table", ``, 400, "name is missing"},
		{"GET pause", ``, 405, "takes POST"},
		{"GET nothing", ``, 404, "no route"},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		got := send(t, server, method, "/api/v1/"+path, c.body)
		var body errorBody
		if json.Unmarshal([]byte(got.body), &body) != nil || got.status != c.status || body.Error.Code != fault.Usage.Code() || !strings.Contains(body.Error.Message, c.words) {
			t.Errorf("%s %.60s: got %d %s", c.request, c.body, got.status, got.body)
		}
	}
	if len(daemon.triggered()) != 0 {
		t.Error("a job was triggered")
	}
	if got := send(t, server, "GET", "/healthz", "", "X-Long", strings.Repeat("x", 2*maxHeaderBytes)); got.status != http.StatusRequestHeaderFieldsTooLarge {
		t.Errorf("a long header got %d", got.status)
	}
}

func TestTablesAreFilteredAndPaged(t *testing.T) {
	daemon := &fake{tables: healthyTables(250)}
	daemon.tables[12].State = api.Failing
	server := serve(t, daemon, Settings{})
	for query, want := range map[string]struct {
		first        string
		shown, total int
	}{
		"":                                {"t00000", 100, 250},
		"offset=240&limit=20":             {"t00240", 10, 250},
		"search=DB.T0001&offset=4":        {"t00014", 6, 10},
		"search=t0001&state=failing":      {"t00012", 1, 1},
		"state=healthy&offset=12&limit=1": {"t00013", 1, 249},
	} {
		var page tablePage
		if err := json.Unmarshal([]byte(send(t, server, "GET", "/api/v1/tables?"+query, "").body), &page); err != nil {
			t.Fatal(err)
		}
		if len(page.Tables) != want.shown || page.Tables[0].Name != "lake.db."+want.first || page.Total != want.total || page.States[api.Healthy] != 249 {
			t.Errorf("%q: got %d of %d, with %v", query, len(page.Tables), page.Total, page.States)
		}
	}
}

func TestReadinessFollowsTheDaemon(t *testing.T) {
	daemon := &fake{}
	server := serve(t, daemon, Settings{})
	for _, status := range []api.Status{{}, {Ready: true}, {Draining: true}} {
		daemon.change(func() { daemon.status = status })
		ready, alive := send(t, server, "GET", "/readyz", "").status, send(t, server, "GET", "/healthz", "").status
		if ready != map[bool]int{true: 200, false: 503}[status.Ready] || alive != 200 {
			t.Errorf("ready %t, draining %t: readyz gives %d and healthz %d", status.Ready, status.Draining, ready, alive)
		}
	}
}

func TestCostlyReadsAreLimited(t *testing.T) {
	for places, read := range map[int]func(*Client) error{
		maxConcurrentPlans: func(c *Client) error {
			_, err := c.Query(t.Context(), compact.PlanJob, job.Request{Table: "t"})
			return err
		},
		maxConcurrentDetails: func(c *Client) error { _, err := c.Table(t.Context(), "lake.db.t00000"); return err },
	} {
		entered, release := make(chan struct{}, places+2), make(chan struct{})
		client := connect(t, &fake{tables: healthyTables(1), slow: func() { entered <- struct{}{}; <-release }})
		var readers sync.WaitGroup
		for range places {
			readers.Go(func() {
				if err := read(client); err != nil {
					t.Error(err)
				}
			})
			<-entered
		}
		if err := read(client); !errors.Is(err, api.ErrBusy) {
			t.Errorf("one more than %d got %v", places, err)
		}
		must(client.Status(t.Context()))(t)
		close(release)
		readers.Wait()
		if err := read(client); err != nil {
			t.Errorf("afterwards: %v", err)
		}
	}
}

func TestAPanicBecomesAnErrorAndFreesItsPlace(t *testing.T) {
	client := connect(t, &fake{slow: func() { panic("broken") }})
	for range maxConcurrentPlans + 1 {
		_, err := client.Query(t.Context(), compact.PlanJob, job.Request{Table: "t"})
		wantError(t, err, "a bug in maintd")
	}
}
