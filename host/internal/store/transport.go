package store

import (
	"context"
	"net"
	"net/http"
	"time"

	"maintd/host/internal/base/stall"
)

const (
	// requestAttempts is how often an SDK tries one request.
	requestAttempts = 5
	dialTimeout     = 10 * time.Second
)

func (u tuning) newTransport() *http.Transport {
	t := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSHandshakeTimeout: dialTimeout}
	u.tuneTransport(t)
	return t
}

func (u tuning) tuneTransport(t *http.Transport) {
	t.MaxIdleConnsPerHost = 64
	t.IdleConnTimeout = u.stallTimeout / 2
	t.DisableCompression = true // Files are read as stored.
	t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &watchedConn{conn, u.stallTimeout}, nil
	}
}

type watchedConn struct {
	net.Conn
	stall time.Duration
}

func (c *watchedConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.stall))
	return c.Conn.Read(p)
}

func (c *watchedConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.stall))
	return c.Conn.Write(p)
}

// beginCall starts the clock of an operation on an object store. Local disk is not
// timed: a system call tells of no progress, and cannot be broken off.
func beginCall(ctx context.Context, verb, location string) (context.Context, *stall.Call) {
	if IsLocal(location) {
		return ctx, nil
	}
	return stall.Begin(ctx, verb+" "+location)
}

// progressSender sends requests, and tells their calls how they get on. It serves as
// a transport and as a client, since the SDKs want one or the other.
type progressSender func(*http.Request) (*http.Response, error)

func (send progressSender) Do(request *http.Request) (*http.Response, error) {
	return send.RoundTrip(request)
}

func (send progressSender) RoundTrip(request *http.Request) (*http.Response, error) {
	call := stall.Current(request.Context())
	if hasBody(request) {
		request = request.Clone(request.Context())
		request.Body = call.Track(request.Body)
	}
	response, err := send(request)
	if err != nil {
		return response, err
	}
	// The reply to a read has yet to bring its body.
	isRead := request.Method == http.MethodGet || request.Method == http.MethodHead
	if !isRead && response.StatusCode < http.StatusBadRequest {
		call.StepDone()
	}
	response.Body = call.Track(response.Body)
	return response, nil
}

func hasBody(request *http.Request) bool { return request.Body != nil && request.Body != http.NoBody }
