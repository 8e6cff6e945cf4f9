package store

import (
	"context"
	"net"
	"net/http"
	"time"
)

const (
	// requestAttempts is how often an SDK tries one request.
	requestAttempts = 5
	dialTimeout     = 10 * time.Second
)

// stallTimeout ends a connection on which no byte moves, so that the SDK tries another.
// A limit on whole requests would end large ones on slow links instead.
var stallTimeout = time.Minute

func newTransport() *http.Transport {
	t := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSHandshakeTimeout: dialTimeout}
	tuneTransport(t)
	return t
}

func tuneTransport(t *http.Transport) {
	stall := stallTimeout
	t.MaxIdleConnsPerHost = 64
	t.IdleConnTimeout = stall / 2
	t.DisableCompression = true // Files are read as stored.
	t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &watchedConn{conn, stall}, nil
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
