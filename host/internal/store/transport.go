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
