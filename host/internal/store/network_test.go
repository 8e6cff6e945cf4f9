package store

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// conformOverNetwork runs what every object store must do when the network misbehaves.
func conformOverNetwork(t *testing.T, newTarget func(*testing.T) target) {
	for name, test := range map[string]func(*testing.T, target){
		"RetriedPutThatHadLandedSucceeds":    retriedPutThatHadLandedSucceeds,
		"UnconfirmedPutIsNotCalledExists":    unconfirmedPutIsNotCalledExists,
		"CancelledCloseAwaitsItsRequest":     cancelledCloseAwaitsItsRequest,
		"DeniedIsNeverNothingThere":          deniedIsNeverNothingThere,
		"MissingBucketIsNotAnEmptyDirectory": missingBucketIsNotAnEmptyDirectory,
		"EmptyReplyIsNotAnEmptyDirectory":    emptyReplyIsNotAnEmptyDirectory,
		"BrokenOffReadIsRepeatedOrFails":     brokenOffReadIsRepeatedOrFails,
		"IgnoredRangeIsNotTakenForData":      ignoredRangeIsNotTakenForData,
		"StalledRequestIsRepeated":           stalledRequestIsRepeated,
		"StalledCallFailsItsJob":             stalledCallFailsItsJob,
		"SlowWorkIsNoStall":                  slowWorkIsNoStall,
		"UploadOutlastsAnOutage":             uploadOutlastsAnOutage,
	} {
		t.Run(name, func(t *testing.T) { test(t, newTarget(t)) })
	}
}

// through opens a Store whose requests go to a handler, which may pass them to the real server.
func (x target) through(t *testing.T, handle func(w http.ResponseWriter, r *http.Request, server http.Handler)) Store {
	endpoint, err := url.Parse(x.endpoint)
	check(t, err)
	server := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: endpoint.Scheme, Host: endpoint.Host})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, server) }))
	t.Cleanup(proxy.Close)
	return open(t, x.properties(proxy.URL+endpoint.Path))
}

func isUpload(r *http.Request) bool { return r.Method == http.MethodPut || r.Method == http.MethodPost }

// loseFirstUploadReply lets the first upload land and answers it with 503.
func loseFirstUploadReply(uploads *atomic.Int32, w http.ResponseWriter, r *http.Request, server http.Handler) {
	if isUpload(r) && uploads.Add(1) == 1 {
		server.ServeHTTP(httptest.NewRecorder(), r)
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	server.ServeHTTP(w, r)
}

func retriedPutThatHadLandedSucceeds(t *testing.T, x target) {
	var uploads atomic.Int32
	s := x.through(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		loseFirstUploadReply(&uploads, w, r, server)
	})
	check(t, s.WriteIfAbsent(t.Context(), x.at("f%3A"), []byte("ours")))
	if got := x.get(t, "f%3A"); uploads.Load() != 2 || string(got) != "ours" {
		t.Errorf("%d uploads left %q; want 2 and ours", uploads.Load(), got)
	}
}

func cancelledCloseAwaitsItsRequest(t *testing.T, x target) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s := x.through(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		cancel()
		time.Sleep(20 * time.Millisecond)
		server.ServeHTTP(w, r)
	})
	w, err := s.Create(ctx, x.at("f"))
	check(t, err)
	_, err = w.Write([]byte("whole"))
	check(t, err)
	check(t, w.Close())
	x.wantKeys(t, "f")
}

func unconfirmedPutIsNotCalledExists(t *testing.T, x target) {
	var uploads atomic.Int32
	s := x.through(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if !isUpload(r) && uploads.Load() > 0 {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		loseFirstUploadReply(&uploads, w, r, server)
	})
	wantFailure(t, s.WriteIfAbsent(t.Context(), x.at("f"), []byte("ours")), "unknown")
	x.wantKeys(t, "f")
}

func deniedIsNeverNothingThere(t *testing.T, x target) {
	s := x.through(t, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusForbidden) })
	for call, err := range everyCall(t, s, x.at("f")) {
		t.Run(call, func(t *testing.T) { wantFailure(t, err, x.at("f"), "403") })
	}
}

func missingBucketIsNotAnEmptyDirectory(t *testing.T, x target) {
	_, err := x.open(t).List(t.Context(), strings.Replace(x.root, "://", "://no-", 1))
	wantFailure(t, err)
}

func emptyReplyIsNotAnEmptyDirectory(t *testing.T, x target) {
	s := x.through(t, func(http.ResponseWriter, *http.Request, http.Handler) {})
	_, err := s.List(t.Context(), x.root)
	wantFailure(t, err)
}

func brokenOffReadIsRepeatedOrFails(t *testing.T, x target) {
	data := randomBytes(100_000)
	x.put(t, "f", data)
	var breaks atomic.Int32
	s := x.through(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if breaks.Add(-1) < 0 {
			server.ServeHTTP(w, r)
			return
		}
		whole := httptest.NewRecorder()
		server.ServeHTTP(whole, r)
		maps.Copy(w.Header(), whole.Header())
		w.Header().Set("Content-Length", strconv.Itoa(whole.Body.Len()))
		w.WriteHeader(whole.Code)
		_, _ = w.Write(whole.Body.Bytes()[:whole.Body.Len()/2])
	})
	breaks.Store(1)
	if got, err := s.Read(t.Context(), x.at("f"), 1<<20); err != nil || !bytes.Equal(got, data) {
		t.Errorf("after one break, read %d bytes: %v", len(got), err)
	}
	// Google's SDK resumes by itself, so it may yet get all the bytes.
	breaks.Store(bodyAttempts)
	p := make([]byte, 50_000)
	if err := s.ReadAt(t.Context(), x.at("f"), p, 10); err != nil {
		wantFailure(t, err, "of 50000 bytes")
		if errors.Is(err, io.EOF) {
			t.Errorf("%v would pass for the end of the file", err)
		}
	} else if !bytes.Equal(p, data[10:][:len(p)]) {
		t.Error("a read that kept breaking off gave wrong bytes and no error")
	}
}

func ignoredRangeIsNotTakenForData(t *testing.T, x target) {
	s := x.through(t, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		_, _ = w.Write(randomBytes(1000))
	})
	wantFailure(t, s.ReadAt(t.Context(), x.at("f"), make([]byte, 10), 500))
}

func stalledRequestIsRepeated(t *testing.T, x target) {
	x.put(t, "f", []byte("x"))
	var requests atomic.Int32
	s := x.through(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if requests.Add(1) == 1 {
			<-r.Context().Done()
			return
		}
		server.ServeHTTP(w, r)
	})
	tuningOf(s).stallTimeout = 500 * time.Millisecond
	_, err := s.Stat(t.Context(), x.at("f"))
	check(t, err)
}
