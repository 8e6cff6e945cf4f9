package store

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"maintd/host/internal/base/stall"
)

func guarded(t *testing.T, limits stall.Limits, job func(context.Context) error) error {
	return stall.Guard(t.Context(), limits, slog.New(slog.DiscardHandler), job)
}

func stream(ctx context.Context, s Store, location string, data []byte) error {
	w, err := s.Create(ctx, location)
	if err != nil {
		return err
	}
	_, err = io.Copy(w, bytes.NewReader(data))
	return errors.Join(err, w.Close())
}

func stalledCallFailsItsJob(t *testing.T, x target) {
	x.put(t, "f", randomBytes(100_000))
	silent := x.through(t, func(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	halfway := x.through(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		whole := httptest.NewRecorder()
		server.ServeHTTP(whole, r)
		maps.Copy(w.Header(), whole.Header())
		w.Header().Set("Content-Length", strconv.Itoa(whole.Body.Len()))
		w.WriteHeader(whole.Code)
		_, _ = w.Write(whole.Body.Bytes()[:whole.Body.Len()/2])
		<-r.Context().Done()
	})
	for name, call := range map[string]func(context.Context) error{
		"read":         func(ctx context.Context) error { return silent.ReadAt(ctx, x.at("f"), make([]byte, 10), 0) },
		"read halfway": func(ctx context.Context) error { return halfway.ReadAt(ctx, x.at("f"), make([]byte, 90_000), 0) },
		"list":         func(ctx context.Context) error { return silent.ListEach(ctx, x.root, func(Entry) {}) },
		"create":       func(ctx context.Context) error { return silent.WriteIfAbsent(ctx, x.at("g"), []byte("x")) },
		"stream":       func(ctx context.Context) error { return stream(ctx, silent, x.at("g"), []byte("x")) },
		"delete":       func(ctx context.Context) error { return silent.Delete(context.WithoutCancel(ctx), x.at("f")) },
	} {
		t.Run(name, func(t *testing.T) {
			wantFailure(t, guarded(t, stall.Limits{Stall: 100 * time.Millisecond}, call), "limits.stall_timeout")
		})
	}
}

// slowWriter sends a reply a byte at a time.
type slowWriter struct{ http.ResponseWriter }

func (w slowWriter) Write(p []byte) (int, error) {
	for i := range p {
		time.Sleep(100 * time.Millisecond)
		_, _ = w.ResponseWriter.Write(p[i : i+1])
		_ = http.NewResponseController(w.ResponseWriter).Flush()
	}
	return len(p), nil
}

func slowWorkIsNoStall(t *testing.T, x target) {
	s := x.through(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodGet {
			w = slowWriter{w}
		}
		server.ServeHTTP(w, r)
	})
	// The file is open, and then being read, for longer than the limit.
	const limit = 2 * time.Second
	check(t, guarded(t, stall.Limits{Stall: limit}, func(ctx context.Context) error {
		w, err := s.Create(ctx, x.at("f"))
		check(t, err)
		_, err = w.Write(randomBytes(25))
		check(t, err)
		time.Sleep(limit + limit/4)
		check(t, w.Close())
		_, err = s.Read(ctx, x.at("f"), 25)
		return err
	}))
}

func uploadOutlastsAnOutage(t *testing.T, x target) {
	t.Setenv("AWS_MAX_ATTEMPTS", "1") // It pauses for many seconds.
	// The upload's second request is refused as often as an SDK sends it.
	var requests, refusals atomic.Int32
	var refused atomic.Value
	s := x.through(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if requests.Add(1) == 2 {
			refused.Store(r.URL.String())
		}
		if refused.Load() != r.URL.String() || refusals.Add(1) > requestAttempts {
			server.ServeHTTP(w, r)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Retry-After-Ms", "1") // Azure's SDK would take most of a minute.
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	data := randomBytes(partSize + 100)
	check(t, guarded(t, stall.Limits{Stall: time.Minute, Outage: 5 * time.Minute}, func(ctx context.Context) error {
		return stream(ctx, s, x.at("f"), data)
	}))
	if !bytes.Equal(x.get(t, "f"), data) {
		t.Error("the file differs from what was written")
	}
	if refusals.Load() <= requestAttempts {
		t.Errorf("the request was sent %d times, want more than %d", refusals.Load(), requestAttempts)
	}
}
