// Package gatewaytest puts an unreliable gateway between a client and a test catalog.
package gatewaytest

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Forward hands a commit to the catalog. It can be called at any time, and again.
type Forward func() *httptest.ResponseRecorder

// Fault answers one commit.
type Fault func(w http.ResponseWriter, forward Forward)

// Gateway passes everything on, but for the commits that it has faults for.
type Gateway struct {
	URL string

	mu      sync.Mutex
	faults  []Fault
	commits int
	down    bool
}

// Start serves a catalog on loopback until the test ends.
func Start(t testing.TB, catalog http.Handler) *Gateway {
	g := &Gateway{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		g.next(r, body)(w, func() *httptest.ResponseRecorder {
			again, reply := r.Clone(context.Background()), httptest.NewRecorder()
			again.Body = io.NopCloser(bytes.NewReader(body))
			catalog.ServeHTTP(reply, again)
			return reply
		})
	}))
	t.Cleanup(server.Close)
	g.URL = server.URL
	return g
}

func (g *Gateway) next(r *http.Request, body []byte) Fault {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.down {
		return Answer(http.StatusForbidden)
	}
	if !strings.HasSuffix(r.URL.Path, "/commit") && !bytes.Contains(body, []byte(`"requirements"`)) && !bytes.Contains(body, []byte(`"TableInput"`)) {
		return Pass
	}
	g.commits++
	if len(g.faults) == 0 {
		return Pass
	}
	fault := g.faults[0]
	g.faults = g.faults[1:]
	return fault
}

// Inject has the next commits meet these faults, one each.
func (g *Gateway) Inject(faults ...Fault) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.faults, g.commits = faults, 0
}

// Commits counts the commits since Inject.
func (g *Gateway) Commits() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.commits
}

// SetDown makes the gateway refuse every request, in a way that no client retries.
func (g *Gateway) SetDown(down bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.down = down
}

// Pass is no fault.
func Pass(w http.ResponseWriter, forward Forward) {
	reply := forward()
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(w)
}

// Answer gives a status and never tells the catalog.
func Answer(status int) Fault {
	return func(w http.ResponseWriter, _ Forward) { w.WriteHeader(status) }
}

// Outage gives a status to every commit for some time, counted from the first.
func Outage(status int, duration time.Duration) []Fault {
	end := sync.OnceValue(func() time.Time { return time.Now().Add(duration) })
	refuse := func(w http.ResponseWriter, forward Forward) {
		if time.Now().After(end()) {
			Pass(w, forward)
			return
		}
		w.WriteHeader(status)
	}
	return slices.Repeat([]Fault{refuse}, 1000)
}

// Mishaps are the ways of losing a request or a reply after which a commit must
// succeed, and land exactly once. rival commits something that does not conflict.
func Mishaps(rival func()) map[string][]Fault {
	timeOut := Answer(http.StatusGatewayTimeout)
	delayed := make(chan Forward, 1)
	delay := func(w http.ResponseWriter, forward Forward) { delayed <- forward; timeOut(w, nil) }
	return map[string][]Fault{
		"applied, and answered 504": {func(w http.ResponseWriter, forward Forward) { forward(); timeOut(w, nil) }},
		"applied, built on, and answered 504": {func(w http.ResponseWriter, forward Forward) {
			forward()
			rival()
			timeOut(w, nil)
		}},
		"applied, and hung up on": {func(_ http.ResponseWriter, forward Forward) { forward(); panic(http.ErrAbortHandler) }},
		"applied, and answered with nothing": {func(w http.ResponseWriter, forward Forward) {
			forward()
			_, _ = io.WriteString(w, "<html>")
		}},
		"never applied":        {timeOut, Answer(http.StatusServiceUnavailable)},
		"throttled":            {Answer(http.StatusTooManyRequests)},
		"applied before retry": {delay, func(w http.ResponseWriter, forward Forward) { (<-delayed)(); Pass(w, forward) }},
		"applied after retry":  {delay, func(w http.ResponseWriter, forward Forward) { Pass(w, forward); (<-delayed)() }},
		"overtaken, then applied": {
			func(w http.ResponseWriter, forward Forward) { rival(); delay(w, forward) },
			func(w http.ResponseWriter, forward Forward) { (<-delayed)(); Pass(w, forward) },
		},
		"repeated by the gateway": {func(w http.ResponseWriter, forward Forward) { forward(); rival(); Pass(w, forward) }},
		"beaten by a rival":       {func(w http.ResponseWriter, forward Forward) { rival(); Pass(w, forward) }},
	}
}
