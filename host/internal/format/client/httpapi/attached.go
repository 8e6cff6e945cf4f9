package httpapi

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
)

// attachedScheme marks the address of a handler in this process.
const attachedScheme = "in-process"

var (
	attached      sync.Map // of http.Handler, by host
	attachedCount atomic.Int64
	inProcess     = &http.Client{Transport: attachedTransport{}, CheckRedirect: shared.CheckRedirect}
)

// Attach gives a handler an address at which this process's clients reach it with no socket.
func Attach(handler http.Handler) (uri string, detach func()) {
	host := "catalog-" + strconv.FormatInt(attachedCount.Add(1), 10)
	attached.Store(host, handler)
	return attachedScheme + "://" + host, func() { attached.Delete(host) }
}

func clientFor(request *http.Request) *http.Client {
	if request.URL.Scheme == attachedScheme {
		return inProcess
	}
	return shared
}

type attachedTransport struct{}

func (attachedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	handler, ok := attached.Load(request.URL.Host)
	if !ok {
		return nil, errors.New("the catalog is closed")
	}
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	reply := &recorder{header: http.Header{}, status: http.StatusOK}
	handler.(http.Handler).ServeHTTP(reply, request.Clone(request.Context()))
	return &http.Response{StatusCode: reply.status, Header: reply.header, Body: io.NopCloser(&reply.Buffer), Request: request}, nil
}

type recorder struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *recorder) Header() http.Header    { return r.header }
func (r *recorder) WriteHeader(status int) { r.status = status }
