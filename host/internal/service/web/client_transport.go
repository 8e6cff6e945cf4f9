package web

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"maintd/host/internal/base/fault"
)

const (
	connectTimeout = 10 * time.Second
	maxAnswerBytes = 1 << 30 // a plan names every file
)

// ErrUnreachable is in the chain of an error if no daemon took the connection, so
// that the request has certainly not arrived.
var ErrUnreachable = errors.New("cannot reach the daemon")

// Client talks to a daemon. Its errors keep their fault.Class, api.ErrNotFound and
// api.ErrBusy. It is safe for concurrent use.
type Client struct {
	base  *url.URL
	token string
	http  *http.Client
}

// NewClient makes no request yet. The token may be empty. The certificates in a
// caFile are trusted beside the system's authorities.
func NewClient(address, token, caFile string) (*Client, error) {
	base, err := url.Parse(address)
	// The address is not repeated, since a password may be what is wrong with it.
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Hostname() == "" || base.User != nil || base.RawQuery != "" {
		return nil, fault.Usagef("the daemon's address must be a URL with no user or query, as in http://127.0.0.1:7655")
	}
	base.Fragment = ""
	if err := checkToken(token); err != nil {
		return nil, err
	}
	transport := &http.Transport{
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout: connectTimeout,
		TLSClientConfig:     &tls.Config{MinVersion: tls.VersionTLS12},
		IdleConnTimeout:     idleTimeout / 2,
	}
	if !isLoopback(base.Hostname()) {
		transport.Proxy = http.ProxyFromEnvironment
	}
	if caFile != "" {
		pem, err := os.ReadFile(caFile)
		if err != nil {
			return nil, fault.Usagef("read the certificate authority: %w", err)
		}
		if transport.TLSClientConfig.RootCAs, err = x509.SystemCertPool(); err != nil {
			transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fault.Usagef("%s holds no PEM certificate; give the daemon's certificate, or that of its authority", caFile)
		}
	}
	return &Client{base: base, token: token, http: &http.Client{
		Transport:     transport,
		Timeout:       planTimeout + writeTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

func get[T any](ctx context.Context, c *Client, path string, query url.Values) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return call[T](ctx, c, http.MethodGet, path, query, nil)
}

func post[T any](ctx context.Context, c *Client, path string, body any) (result T, err error) {
	data, err := json.Marshal(body)
	if err != nil {
		return result, err
	}
	return call[T](ctx, c, http.MethodPost, path, nil, data)
}

func call[T any](ctx context.Context, c *Client, method, path string, query url.Values, body []byte) (result T, err error) {
	target := c.base.JoinPath("api/v1", path)
	target.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(body))
	if err != nil {
		return result, err
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return result, c.transportError(err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes+1))
	switch {
	case err != nil:
		return result, c.transportError(err)
	case len(data) > maxAnswerBytes:
		return result, fmt.Errorf("the daemon's answer is over the limit of %d bytes; ask for fewer partitions", maxAnswerBytes)
	case response.StatusCode >= http.StatusMultipleChoices:
		return result, c.responseError(response, data)
	case !bytes.HasPrefix(data, []byte("{")):
		return result, c.notMaintdError(response)
	}
	var decoded T
	if err := json.Unmarshal(data, &decoded); err != nil {
		return result, fmt.Errorf("cannot read the answer from %s: %w; use the same version of maintd on both ends", c.base, err)
	}
	return decoded, nil
}

func (c *Client) transportError(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	network, _ := errors.AsType[*net.OpError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(err, context.Canceled):
		return err
	case network != nil && network.Op == "dial":
		return fmt.Errorf("%w at %s: %w; start it with `maintd serve`, or check the address", ErrUnreachable, c.base, network.Err)
	case untrusted:
		return fault.Usagef("the certificate of %s is not trusted: %w; give its authority's file, and use a host name that it lists", c.base, err)
	case errors.Is(err, http.ErrSchemeMismatch):
		return fault.Usagef("%s does not speak TLS; use http://", c.base)
	default:
		return fmt.Errorf("no answer from the daemon at %s: %w; the request may have arrived, so look at `maintd jobs` before repeating it", c.base, err)
	}
}

func (c *Client) responseError(response *http.Response, data []byte) error {
	var body errorBody
	switch status := response.StatusCode; {
	case status < http.StatusBadRequest:
		return fault.Usagef("%s redirects to %.200q, which is not followed; give the daemon's own address", c.base, response.Header.Get("Location"))
	case status == http.StatusUnauthorized && c.token == "":
		return fault.Usagef("the daemon at %s needs a token; give the one under [daemon] in its configuration", c.base)
	case status == http.StatusUnauthorized:
		return fault.Usagef("the daemon at %s refuses this token; give the one under [daemon] in its configuration", c.base)
	case json.Unmarshal(data, &body) == nil && body.Error.Code != "":
		return restoreError(status, body.Error)
	case bytes.Contains(data, []byte("HTTP request to an HTTPS server")):
		return fault.Usagef("%s speaks TLS; use https://", c.base)
	default:
		return c.notMaintdError(response)
	}
}

func (c *Client) notMaintdError(response *http.Response) error {
	return fmt.Errorf("%s answers with status %d, but not as maintd does; check the address, and any proxy before it", c.base, response.StatusCode)
}
