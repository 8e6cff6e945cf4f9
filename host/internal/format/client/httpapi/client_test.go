package httpapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"maintd/host/internal/base/fault"
)

const secret = "s3cret-value"

// serve returns a client of a handler, which is told the number of each request.
func serve(t *testing.T, properties map[string]string, handle func(w http.ResponseWriter, r *http.Request, n int64)) (*Client, *atomic.Int64) {
	calls := new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, calls.Add(1)) }))
	t.Cleanup(server.Close)
	c, err := New(server.URL+"/", properties)
	if err != nil {
		t.Fatal(err)
	}
	return c, calls
}

func call(t *testing.T, c *Client, r Request) error { return c.Do(t.Context(), r, new(any)) }

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), secret) {
		t.Fatalf("got %v, want an error with %q and no secret", err, words)
	}
}

func TestOnlyWhatIsSafeIsRepeated(t *testing.T) {
	t.Parallel()
	const hangUp = 0
	for _, test := range []struct {
		request         Request
		status          int
		repeated, acted bool
	}{
		{Request{}, 503, true, false},
		{Request{}, hangUp, true, false},
		{Request{}, 404, false, false},
		{Request{Body: 1, ReadOnly: true}, 500, true, false},
		{Request{Body: 1}, 429, true, false},
		{Request{Body: 1}, 409, false, false},
		{Request{Body: 1}, 501, false, false},
		{Request{Body: 1}, 408, false, true},
		{Request{Body: 1}, 503, false, true},
		{Request{Body: 1}, 599, false, true},
		{Request{Body: 1}, hangUp, false, true},
	} {
		c, calls := serve(t, nil, func(w http.ResponseWriter, _ *http.Request, n int64) {
			if n == 1 && test.status == hangUp {
				panic(http.ErrAbortHandler)
			} else if n == 1 {
				w.WriteHeader(test.status)
			}
			_, _ = io.WriteString(w, "{}")
		})
		err := call(t, c, test.request)
		if (err == nil) != test.repeated || (calls.Load() == 2) != test.repeated || MayHaveActed(err) != test.acted {
			t.Errorf("%+v: %d requests, may have acted: %v, %v", test, calls.Load(), MayHaveActed(err), err)
		}
	}
}

func TestRetryAfterIsWaitedForUnlessItIsLong(t *testing.T) {
	t.Parallel()
	c, calls := serve(t, nil, func(w http.ResponseWriter, _ *http.Request, n int64) {
		w.Header().Set("Retry-After", map[bool]string{true: "1", false: "3600"}[n == 1])
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	start := time.Now()
	wantError(t, call(t, c, Request{}), "try again in 1h")
	if time.Since(start) < time.Second || calls.Load() != 2 {
		t.Fatalf("%d requests in %s", calls.Load(), time.Since(start))
	}
}

func TestARequestThatWasNeverSentHasNotActed(t *testing.T) {
	t.Parallel()
	server := httptest.NewUnstartedServer(nil)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	c, _ := New(server.URL, nil)
	err := call(t, c, Request{Body: 1})
	wantError(t, err, "SSL_CERT_FILE")
	if MayHaveActed(err) {
		t.Fatal("a failed handshake counts as an unknown outcome")
	}
}

func TestTimeAndSizeAreBounded(t *testing.T) {
	t.Parallel()
	stall := func(w http.ResponseWriter, r *http.Request, _ int64) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, "[1, 2, 3")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}
	c, _ := serve(t, map[string]string{"request-timeout": "100ms"}, stall)
	wantError(t, call(t, c, Request{Body: 1}), "request-timeout")

	c, _ = serve(t, nil, stall)
	wantError(t, call(t, c, Request{Limit: 4}), "limit of 4 bytes")

	ctx, cancel := context.WithCancel(t.Context())
	c, _ = serve(t, nil, func(w http.ResponseWriter, r *http.Request, n int64) { cancel(); stall(w, r, n) })
	if err := c.Do(ctx, Request{Body: 1}, new(any)); !errors.Is(err, context.Canceled) || !MayHaveActed(err) {
		t.Fatal(err)
	}
}

func TestCredentialsFollowNoRedirectAndEnterNoError(t *testing.T) {
	elsewhere, visits := serve(t, nil, func(http.ResponseWriter, *http.Request, int64) {})
	c, _ := serve(t, map[string]string{"header.X-Key": "key-" + secret[:6]}, func(w http.ResponseWriter, r *http.Request, n int64) {
		if n == 1 {
			http.Redirect(w, r, elsewhere.base+"/?token="+secret, http.StatusTemporaryRedirect)
			return
		}
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprintf(w, `{"error": {"type": "Denied", "message": "%s\u001b[2J\n%s"}}`, r.Header.Get("Authorization"), r.Header.Get("X-Key"))
	})
	c.Auth = Bearer(secret + "\n")
	wantError(t, call(t, c, Request{}), "redirects to "+elsewhere.base)
	if visits.Load() != 0 {
		t.Fatal("the redirect was followed")
	}
	wantError(t, call(t, c, Request{}), "403 Denied: Bearer [redacted] [2J [redacted]; grant")
}

func TestBadSettingsAreRefusedWithoutBeingShown(t *testing.T) {
	for uri, properties := range map[string]map[string]string{
		"http://user:" + secret + "@127.0.0.1": nil,
		"http://127.0.0.1/?token=" + secret:    nil,
		"127.0.0.1:8181":                       nil,
		"http://127.0.0.1/a":                   {"header.X-Key": secret + "\r\nHost: x"},
		"http://127.0.0.1/b":                   {"request-timeout": "5"},
	} {
		if _, err := New(uri, properties); fault.ClassOf(err) != fault.Usage || strings.Contains(err.Error(), secret) {
			t.Errorf("%s: %v", uri, err)
		}
	}
}

func TestNamesStayText(t *testing.T) {
	c, _ := serve(t, nil, func(w http.ResponseWriter, r *http.Request, _ int64) { fmt.Fprintf(w, "%q", r.RequestURI) })
	var got string
	path := Prefix("/ws/arn:a%2Fb/main|x?/..") + "/" + Escape("a/b +?#%é") + "/" + Escape("..")
	err := c.Do(t.Context(), Request{Path: path, Query: url.Values{"q": {"a&b= +"}}}, &got)
	if want := "/ws/arn%3Aa%2Fb/main%7Cx%3F/%2E%2E/a%2Fb%20%2B%3F%23%25%C3%A9/%2E%2E?q=a%26b%3D%20%2B"; err != nil || got != want {
		t.Fatalf("got %s, %v; want %s", got, err, want)
	}
}

func TestAListingIsWholeOrAnError(t *testing.T) {
	for want, pages := range map[string][]string{
		"[1 2]":         {`{"items": [1], "next": "a"}`, `{"items": [], "next": "b"}`, `{"items": [2], "next": null}`},
		"same page":     {`{"items": [1], "next": "a"}`, `{"items": [1], "next": "a"}`},
		"not a listing": {`{"items": [1], "next": "a"}`, `{}`},
	} {
		c, _ := serve(t, nil, func(w http.ResponseWriter, _ *http.Request, n int64) { _, _ = io.WriteString(w, pages[n-1]) })
		items, err := Pages(func(string) ([]int, string, error) { return Page[int](t.Context(), c, Request{}, "items", "next") })
		if got := fmt.Sprint(items, err); !strings.Contains(got, want) || err != nil && items != nil {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestTokensAreReplacedWhenDueOrRefused(t *testing.T) {
	tokens, issued := serve(t, nil, func(w http.ResponseWriter, r *http.Request, n int64) {
		if r.FormValue("grant_type") != "client_credentials" || n > 3 {
			w.WriteHeader(http.StatusNotFound)
			fmt.Fprintf(w, `{"error": "invalid_client", "error_description": "%s"}`, r.FormValue("client_secret"))
			return
		}
		fmt.Fprintf(w, `{"access_token": "token-%d", "expires_in": "3600"}`, n)
	})
	var valid atomic.Int64
	c, _ := serve(t, nil, func(w http.ResponseWriter, r *http.Request, _ int64) {
		if r.Header.Get("Authorization") != fmt.Sprint("Bearer token-", valid.Load()) {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = io.WriteString(w, "{}")
	})
	auth := NewClientCredentials(tokens, "", url.Values{"client_secret": {secret}}, "")
	c.Auth = auth
	works := func(token int64) {
		t.Helper()
		valid.Store(token)
		if err := call(t, c, Request{Body: 1}); err != nil || issued.Load() != token {
			t.Fatalf("%d tokens, want %d: %v", issued.Load(), token, err)
		}
	}
	works(1)
	works(1)
	works(2)
	if left := time.Until(auth.renewAt); left > 48*time.Minute || left < 10*time.Minute {
		t.Fatalf("a token of an hour is renewed in %s", left)
	}
	auth.renewAt = time.Now().Add(-time.Second)
	if request := httptest.NewRequest(http.MethodGet, "/", nil); auth.Authorize(request, nil) != nil || request.Header.Get("Authorization") != "Bearer token-3" {
		t.Fatal("a token that was due was sent")
	}

	err := call(t, c, Request{Body: 1})
	wantError(t, err, "invalid_client")
	if HasStatus(err, http.StatusNotFound) || MayHaveActed(err) {
		t.Fatal("the token service's answer passes for the catalog's")
	}
}
