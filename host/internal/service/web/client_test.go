package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/job"
	"maintd/host/internal/job/compact"
	"maintd/host/internal/job/inspect"
	"maintd/host/internal/job/joblist"
	"maintd/host/internal/service/api"
)

func TestRequestsArriveUnchanged(t *testing.T) {
	daemon := &fake{}
	client := connect(t, daemon)
	requests := []job.Request{
		{Table: "lake.db.t", Job: "compact", Flags: map[string]string{}},
		{Table: "lake.db.t", Job: "compact", Flags: map[string]string{"where": "", "partitions": "dt=1;dt=2", "full": "true"}, Options: []string{"binpack:a=b"}},
		{Table: "lake.db.t", Job: "analyze", Flags: map[string]string{"columns": ""}},
		{Table: "lake.db.t", Job: "analyze", Flags: map[string]string{"columns": `"a,b"`}},
		{Table: "lake.db.t", Job: "expire", Flags: map[string]string{"retain-last": "1000000000", "no-trash": "true", "older-than": "7d"}},
		{Table: "lake.db.t", Job: "orphans", Flags: map[string]string{"max-delete-ratio": "0.25", "force": "false"}},
	}
	for _, request := range requests {
		must(client.Trigger(t.Context(), must(joblist.Find(job.Scheduled, request.Job))(t), request))(t)
	}
	if got := daemon.triggered(); !reflect.DeepEqual(got, requests) {
		t.Errorf("got %#v, want %#v", got, requests)
	}
}

func TestUnknownFiguresStayUnknown(t *testing.T) {
	encoded := must(connect(t, &fake{}).Query(t.Context(), inspect.Job, job.Request{Table: "lake.db.t"}))(t)
	health := must(inspect.Job.DecodeResult(encoded))(t).(*inspect.Health)
	if health.SortedRuns.IsKnown() || health.Rows != 12 {
		t.Errorf("got %v sorted runs and %v rows", health.SortedRuns, health.Rows)
	}
}

func TestJobsAreListedCancelledAndPaused(t *testing.T) {
	client, ctx := connect(t, &fake{}), t.Context()
	for _, name := range []string{"a", "a", "a", "b", "a"} {
		must(client.Trigger(ctx, compact.Job, job.Request{Table: name}))(t)
	}
	if jobs := must(client.Jobs(ctx, api.JobFilter{Table: "a", Before: 5, Limit: 2}))(t); len(jobs) != 2 || jobs[0].ID != 3 {
		t.Errorf("got %+v, want jobs 3 and 2", jobs)
	}
	must(client.Cancel(ctx, 2))(t)
	if state := must(client.Job(ctx, 2))(t).State; state != api.Cancelled {
		t.Errorf("the job is %s", state)
	}
	must(client.Pause(ctx, "a"))(t)
	must(client.Pause(ctx, "b.*"))(t)
	if left := must(client.Resume(ctx, "a"))(t); !slices.Equal(left, []string{"b.*"}) {
		t.Errorf("%q are paused", left)
	}
}

func TestNamesMayHoldAnyCharacter(t *testing.T) {
	names := []string{"..", "a.b./../c//d", "a.b.c?d=e&f#g;h", "a.b.100% + 1", "a.b.表\n\x00"}
	daemon := &fake{}
	for i, name := range names {
		daemon.tables = append(daemon.tables, api.TableDetail{Table: api.Table{Name: name}})
		daemon.jobs = append(daemon.jobs, api.Job{ID: int64(i + 1), Table: name})
	}
	client := connect(t, daemon)
	for _, name := range names {
		jobs := must(client.Jobs(t.Context(), api.JobFilter{Table: name}))(t)
		if got := must(client.Table(t.Context(), name))(t).Name; got != name || len(jobs) != 1 {
			t.Errorf("%q: got %q with %d jobs", name, got, len(jobs))
		}
	}
}

func TestClientFetchesEveryPageOfTables(t *testing.T) {
	daemon := &fake{tables: healthyTables(maxTablePage + 3)}
	if got := must(connect(t, daemon).Tables(t.Context()))(t); !reflect.DeepEqual(got, daemon.Tables()) {
		t.Errorf("got %d tables, which differ from the daemon's %d", len(got), len(daemon.tables))
	}
}

func TestErrorsKeepTheirClassAndCause(t *testing.T) {
	daemon := &fake{}
	client := connect(t, daemon)
	causes := []error{errors.New("plain"), api.ErrNotFound, api.ErrBusy}
	for class := fault.Failed; class <= fault.Unknown; class++ {
		for _, cause := range causes {
			sent := fault.Errorf(class, "100%% %w", cause)
			daemon.change(func() { daemon.err = sent })
			_, err := client.Trigger(t.Context(), compact.Job, job.Request{Table: "t"})
			if err == nil || err.Error() != sent.Error() || fault.ClassOf(err) != class ||
				errors.Is(err, api.ErrNotFound) != errors.Is(sent, api.ErrNotFound) || errors.Is(err, api.ErrBusy) != errors.Is(sent, api.ErrBusy) {
				t.Errorf("sent %s %q, got %s %#v", class.Code(), sent, fault.ClassOf(err).Code(), err)
			}
		}
	}
}

func TestClientSaysWhatToDo(t *testing.T) {
	status := func(address, token string) error {
		client, err := NewClient(address, token, "")
		if err == nil {
			_, err = client.Status(t.Context())
		}
		return err
	}
	server := serve(t, &fake{}, Settings{Token: "secret"})
	wantError(t, status(server.URL(), ""), "needs a token")
	wantError(t, status(server.URL(), "other"), "refuses this token")
	wantError(t, status(server.URL(), "secret\n"), "line break")
	wantError(t, status(strings.TrimPrefix(server.URL(), "http://"), ""), "must be a URL")
	wantError(t, status(strings.Replace(server.URL(), "http", "https", 1), ""), "use http://")

	page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") }))
	defer page.Close()
	wantError(t, status(page.URL, ""), "not as maintd does")

	server.Close()
	err := status(server.URL(), "secret")
	wantError(t, err, "maintd serve")
	if !errors.Is(err, ErrUnreachable) {
		t.Errorf("%v is not ErrUnreachable", err)
	}
}

func TestTokenGoesToNoRedirectAndNoProxy(t *testing.T) {
	var reached atomic.Int32
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Add(1) }))
	defer other.Close()
	t.Setenv("HTTP_PROXY", other.URL)
	redirector := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	defer redirector.Close()

	// In capitals, net/http's own exception for localhost does not apply.
	_, err := must(NewClient(strings.Replace(redirector.URL, "127.0.0.1", "LOCALHOST", 1), "secret", ""))(t).Status(t.Context())
	wantError(t, err, "not followed")
	if reached.Load() != 0 {
		t.Error("the other server got a request")
	}
}

// Status asks for api.Service.Status.
func (c *Client) Status(ctx context.Context) (api.Status, error) {
	return get[api.Status](ctx, c, "status", nil)
}

// Table asks for api.Service.Table.
func (c *Client) Table(ctx context.Context, name string) (*api.TableDetail, error) {
	return get[*api.TableDetail](ctx, c, "table", url.Values{"name": {name}})
}
