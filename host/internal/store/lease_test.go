package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"
)

// witness is a storage service that remembers how the latest request was authorized.
type witness struct {
	url  string
	mu   sync.Mutex
	last string
}

func newWitness(t *testing.T, before func()) *witness {
	w := &witness{}
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		before()
		w.mu.Lock()
		defer w.mu.Unlock()
		w.last = fmt.Sprintln(r.Header.Get("Authorization"), r.Header.Get("X-Amz-Security-Token"), r.URL.RawQuery)
		switch {
		case r.URL.Query().Has("uploads"):
			_, _ = io.WriteString(reply, "<InitiateMultipartUploadResult><UploadId>u</UploadId></InitiateMultipartUploadResult>")
		case r.Method == http.MethodPost:
			_, _ = io.WriteString(reply, "<CompleteMultipartUploadResult/>")
		case r.Method != http.MethodPut:
			reply.WriteHeader(http.StatusNotFound)
		}
	}))
	t.Cleanup(server.Close)
	w.url = server.URL
	return w
}

func (w *witness) want(t *testing.T, present, absent string) {
	t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !strings.Contains(w.last, present) || strings.Contains(w.last, absent) {
		t.Fatalf("the request had %q, want %q and not %q", w.last, present, absent)
	}
}

func (w *witness) endpoints() map[string]string {
	return map[string]string{"s3.endpoint": w.url, "s3.path-style-access": "true", "gcs.service.host": w.url, "adls.endpoint": w.url}
}

func leaseOf(name string) Lease {
	return Lease{Expires: time.Now().Add(time.Hour), Properties: map[string]string{
		"s3.access-key": name, "s3.secret-key": "secret", "gcs.oauth2.token": name, "adls.sas-token.acct.dfs.core.windows.net": "sv=1&sig=" + name,
	}}
}

// age makes a store's lease due, with the given time left.
func age(s Store, left time.Duration) {
	h := s.(*blobStore).leases
	aged := *h.active.Load()
	aged.renewAt, aged.expires = time.Now().Add(-time.Second), time.Now().Add(left)
	h.active.Store(&aged)
}

func TestALeaseIsRenewedOnEveryService(t *testing.T) {
	for _, location := range []string{"s3a://b/f", "gs://b/f", "abfss://b@acct.dfs.core.windows.net/f"} {
		w := newWitness(t, func() {})
		var failure error
		s := NewLeased(w.endpoints(), leaseOf("first"), func(context.Context) (Lease, error) { return leaseOf("second"), failure })
		if due := time.Until(s.(*blobStore).leases.active.Load().renewAt); due > 30*time.Minute || due < 10*time.Minute {
			t.Fatalf("a lease of an hour is due in %s", due)
		}
		_, _ = s.Stat(t.Context(), location)
		w.want(t, "first", "second")

		failure = errors.New("the catalog is down")
		age(s, time.Hour)
		if _, err := s.Stat(t.Context(), location); strings.Contains(err.Error(), "is down") {
			t.Fatalf("a lease that still lasts was not used: %v", err)
		}
		age(s, -time.Second)
		if _, err := s.Stat(t.Context(), location); errors.Is(err, ErrNotFound) || !strings.Contains(err.Error(), "is down") {
			t.Fatal(err)
		}

		failure = nil
		_, _ = s.Stat(t.Context(), location)
		w.want(t, "second", "first")
	}
}

func TestAnUploadOutlivesItsFirstCredentials(t *testing.T) {
	var s Store
	w := newWitness(t, sync.OnceFunc(func() { age(s, -time.Second) }))
	s = NewLeased(w.endpoints(), leaseOf("first"), func(context.Context) (Lease, error) { return leaseOf("second"), nil })
	if err := s.Write(t.Context(), "s3://b/f", make([]byte, partSize+1)); err != nil {
		t.Fatal(err)
	}
	w.want(t, "second", "first")
}

func TestTheLongestPrefixGivesAllTheCredentials(t *testing.T) {
	w := newWitness(t, func() {})
	own := w.endpoints()
	own["s3.access-key-id"], own["s3.secret-access-key"], own["s3.session-token"] = "own-key", "secret", "own-session"
	lease := Lease{ByPrefix: map[string]map[string]string{"s3://b/t": leaseOf("table").Properties, "s3://b/t/data": leaseOf("data").Properties}}
	s := NewLeased(own, lease, func(context.Context) (Lease, error) { return lease, nil })
	for location, want := range map[string][2]string{
		"s3a://b/t/data/f": {"=data/", "own"}, "s3://b/t/f": {"=table/", "own"}, "s3://b/u/f": {"own-session", "table"},
	} {
		_, _ = s.Stat(t.Context(), location)
		w.want(t, want[0], want[1])
	}
}
