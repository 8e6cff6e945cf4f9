// Package web serves an api.Service over HTTP: a JSON API, metrics and a
// dashboard. Client is the other end of that API.
package web

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"syscall"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/service/api"
)

const (
	maxHeaderBytes = 64 << 10
	headerTimeout  = 10 * time.Second
	readTimeout    = 30 * time.Second
	writeTimeout   = time.Minute
	idleTimeout    = 2 * time.Minute
	closeTimeout   = 2 * time.Second
)

// Settings say where to listen, and whom to let in.
type Settings struct {
	Address string // HOST:PORT; port 0 takes any free one
	Token   string // required unless Address is loopback
	// TLSCert and TLSKey are PEM files, which are read again when they change.
	TLSCert, TLSKey string
	Log             *slog.Logger // may be nil
}

// Server is a listening HTTP server.
type Server struct {
	http    *http.Server
	url     string
	stopped chan struct{}
}

// Listen binds the address at once, and serves in the background.
func Listen(service api.Service, settings Settings) (*Server, error) {
	return listen(newHandler(service, settings.Token, settings.log()), settings, "[daemon]")
}

func (s Settings) log() *slog.Logger { return cmp.Or(s.Log, slog.New(slog.DiscardHandler)) }

// listen names in its messages the section that the settings come from.
func listen(handler http.Handler, settings Settings, section string) (*Server, error) {
	log := settings.log()
	host, err := settings.check(section)
	if err != nil {
		return nil, err
	}
	server := &http.Server{
		Handler:           handler,
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       readTimeout,
		WriteTimeout:      writeTimeout,
		IdleTimeout:       idleTimeout,
		// These are mostly failed handshakes, which any client can cause at will.
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}
	scheme, serve := "http", server.Serve
	if settings.TLSCert != "" {
		pair, err := loadKeyPair(settings.TLSCert, settings.TLSKey, log)
		if err != nil {
			return nil, err
		}
		server.TLSConfig = &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: pair.current}
		scheme, serve = "https", func(l net.Listener) error { return server.ServeTLS(l, "", "") }
	} else if !isLoopback(host) {
		log.Warn("the token crosses the network unencrypted; set tls_cert and tls_key under "+section, "listen", settings.Address)
	}

	listener, err := net.Listen("tcp", settings.Address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is in use, perhaps by another maintd; stop that program, or change listen under %s", settings.Address, section)
	} else if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w; change listen under %s", settings.Address, err, section)
	}
	bound := listener.Addr().(*net.TCPAddr)
	if bound.IP.IsUnspecified() {
		host = "127.0.0.1"
	}
	s := &Server{http: server, url: scheme + "://" + net.JoinHostPort(host, strconv.Itoa(bound.Port)), stopped: make(chan struct{})}
	go func() {
		defer close(s.stopped)
		defer listener.Close()
		if err := serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the HTTP server has stopped", "error", err)
		}
	}()
	return s, nil
}

func (s Settings) check(section string) (host string, err error) {
	host, _, err = net.SplitHostPort(s.Address)
	switch {
	case err != nil:
		return "", fault.Usagef("%q is not an address; write HOST:PORT, as in 127.0.0.1:7655", s.Address)
	case s.Token == "" && !isLoopback(host):
		return "", fault.Usagef("%s is open to other machines; set token under %s, or listen on 127.0.0.1", s.Address, section)
	case (s.TLSCert == "") != (s.TLSKey == ""):
		return "", fault.Usagef("tls_cert and tls_key go together; set both or neither")
	}
	return host, checkToken(s.Token)
}

// URL returns where the server can be reached from this machine.
func (s *Server) URL() string { return s.url }

// Close gives the requests in flight a moment to finish, and then cuts them off.
func (s *Server) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	err := s.http.Shutdown(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		err = s.http.Close()
	}
	<-s.stopped
	return err
}

// ListenCatalog serves a managed catalog on an address of its own. The handler
// checks the token. Without one, no web page may reach it.
func ListenCatalog(name string, handler http.Handler, settings Settings) (*Server, error) {
	section := "[catalogs." + name + "]"
	return listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fromPage := r.Header.Get("Origin") != "" || r.Header.Get("Sec-Fetch-Site") != ""
		if settings.Token == "" && (fromPage || !isLoopback((&url.URL{Host: r.Host}).Hostname())) {
			http.Error(w, "without a token the catalog answers no browser, and only to localhost and loopback addresses; set token under "+section, http.StatusForbidden)
			return
		}
		handler.ServeHTTP(w, r)
	}), settings, section)
}
