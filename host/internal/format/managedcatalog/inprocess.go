package managedcatalog

import (
	"bytes"
	"errors"
	"io"
	"net/http"
)

// RoundTrip answers a client in this process, which needs no socket and no token.
func (c *Catalog) RoundTrip(request *http.Request) (*http.Response, error) {
	if c.closed.Load() {
		return nil, errors.New("the catalog is closed")
	}
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	reply := &recorder{header: http.Header{}, status: http.StatusOK}
	c.routes.ServeHTTP(reply, request.Clone(request.Context()))
	return &http.Response{StatusCode: reply.status, Header: reply.header, Body: io.NopCloser(&reply.Buffer), Request: request}, nil
}

type recorder struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *recorder) Header() http.Header    { return r.header }
func (r *recorder) WriteHeader(status int) { r.status = status }
