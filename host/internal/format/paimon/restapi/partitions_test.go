package restapi_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/paimon/restapi"
)

var clicks = restapi.Identifier{Database: "db", Object: "clicks"}

// recording returns a client, and the bodies that it has sent. The server answers
// them with the given statuses, and then with 200.
func recording(t *testing.T, statuses ...int) (*restapi.Client, func() []string) {
	var mu sync.Mutex
	var bodies []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if r.Header.Get("Authorization") != "Bearer secret" {
			t.Errorf("%s has no token", r.URL)
		}
		if body, _ := io.ReadAll(r.Body); r.Method == http.MethodPost {
			bodies = append(bodies, string(body))
			if len(bodies) <= len(statuses) {
				w.WriteHeader(statuses[len(bodies)-1])
			}
		}
		_, _ = io.WriteString(w, `{"partitions":[]}`)
	}))
	t.Cleanup(server.Close)
	client, err := restapi.Connect(t.Context(), nil, server.URL, "", map[string]string{"token": "secret"})
	if err != nil {
		t.Fatal(err)
	}
	return client, func() []string {
		mu.Lock()
		defer mu.Unlock()
		return bodies
	}
}

func days(n int) (specs []map[string]string) {
	for i := range n {
		specs = append(specs, map[string]string{"dt": strconv.Itoa(i)})
	}
	return specs
}

func report(day int) restapi.PartitionStatistics {
	counts := restapi.Counts{RecordCount: restapi.Unknown, FileCount: int64(day), LastFileCreationTime: restapi.Unknown}
	return restapi.PartitionStatistics{Spec: map[string]string{"dt": strconv.Itoa(day)}, Counts: counts, TotalBuckets: restapi.Unknown}
}

func TestRegistrationsAreSpelledAsReleased(t *testing.T) {
	client, sent := recording(t)
	one := []restapi.PartitionStatistics{report(0)}
	const old = `{"partitionSpecs":[{"dt":"0"}],"ignoreIfExists":true`
	const figures = `,"partitionStatistics":[{"spec":{"dt":"0"},"recordCount":-1,"fileSizeInBytes":0,"fileCount":0,"lastFileCreationTime":-1,"totalBuckets":-1}]`
	for i, c := range []struct {
		restapi.Registration
		want string
	}{
		{restapi.Registration{Specs: days(1), Replace: true}, old + `}`},
		{restapi.Registration{Specs: days(1), Statistics: one}, old + figures + `,"replaceStatistics":false}`},
		{restapi.Registration{Specs: days(1), Statistics: one, Replace: true}, old + figures + `,"replaceStatistics":true}`},
	} {
		if err := client.Register(t.Context(), clicks, c.Registration); err != nil || sent()[i] != c.want {
			t.Errorf("sent %s, want %s: %v", sent(), c.want, err)
		}
	}
}

func TestFiguresTravelInTheirPartitionsBatch(t *testing.T) {
	client, sent := recording(t)
	specs := days(2500)
	statistics := []restapi.PartitionStatistics{report(2499), report(999), report(0), report(2000)}
	if err := client.Register(t.Context(), clicks, restapi.Registration{Specs: specs, Statistics: statistics, Options: specs}); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, body := range sent() {
		var batch restapi.CreatePartitions
		if err := json.Unmarshal([]byte(body), &batch); err != nil {
			t.Fatal(err)
		}
		if len(batch.Options) != len(batch.Specs) || batch.Options[0]["dt"] != batch.Specs[0]["dt"] || (batch.ReplaceStatistics == nil) != (batch.Statistics == nil) {
			t.Errorf("the batch from %v is inconsistent", batch.Specs[0])
		}
		got = append(got, "of", strconv.Itoa(len(batch.Specs)))
		for _, s := range batch.Statistics {
			got = append(got, s.Spec["dt"])
		}
	}
	if got := strings.Join(got, " "); got != "of 1000 0 999 of 1000 of 500 2000 2499" {
		t.Error(got)
	}
}

func TestAMalformedReportIsNeverSent(t *testing.T) {
	client, sent := recording(t)
	for want, r := range map[string]restapi.Registration{
		"does not register": {Specs: days(1500), Statistics: []restapi.PartitionStatistics{report(0), report(1500)}},
		"null":              {Specs: days(1), Statistics: []restapi.PartitionStatistics{{}}},
		"figures for":       {Specs: days(1), Statistics: []restapi.PartitionStatistics{report(0), report(0)}},
		"names partition":   {Specs: append(days(1), days(1)...)},
		"no values":         {Specs: []map[string]string{{}}},
		"options for 1":     {Specs: days(2), Options: days(1)},
	} {
		if err := client.Register(t.Context(), clicks, r); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	if len(sent()) > 0 {
		t.Errorf("sent %d requests", len(sent()))
	}
}

func TestOnlyAReportThatAddsIsNeverRetried(t *testing.T) {
	one := []restapi.PartitionStatistics{report(0)}
	for status, class := range map[int]fault.Class{http.StatusServiceUnavailable: fault.Unknown, http.StatusTooManyRequests: fault.Failed} {
		client, sent := recording(t, status)
		if err := client.Register(t.Context(), clicks, restapi.Registration{Specs: days(1), Statistics: one}); err == nil || fault.ClassOf(err) != class || len(sent()) != 1 {
			t.Errorf("after %d: %d requests, %v", status, len(sent()), err)
		}
	}
	for _, r := range []restapi.Registration{{Specs: days(1)}, {Specs: days(1), Statistics: one, Replace: true}} {
		client, sent := recording(t, http.StatusServiceUnavailable)
		if err := client.Register(t.Context(), clicks, r); err != nil || len(sent()) != 2 {
			t.Errorf("%+v: %d requests, %v", r, len(sent()), err)
		}
	}
}

func TestAFailedLaterBatchIsPartlyDone(t *testing.T) {
	client, _ := recording(t, http.StatusOK, http.StatusForbidden, http.StatusOK, http.StatusForbidden)
	for _, err := range []error{
		client.Register(t.Context(), clicks, restapi.Registration{Specs: days(1001)}),
		client.Unregister(t.Context(), clicks, days(1001)),
	} {
		if fault.ClassOf(err) != fault.Partial || !strings.Contains(err.Error(), "1000 of 1001") {
			t.Error(err)
		}
	}
}
