// Package httpapi calls the JSON services that catalogs are. It bounds time and
// size, repeats only what is safe to repeat, says whether a failed request may
// have taken effect, and keeps credentials out of redirects and errors.
package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/retry"
	"maintd/host/internal/base/stall"
	"maintd/host/internal/store/pace"
)

const (
	defaultTimeout = 2 * time.Minute
	dialTimeout    = 10 * time.Second
	defaultLimit   = 64 << 20
	errorLimit     = 64 << 10

	// attempts is how many are made before the rest is left to a stall.Outage.
	attempts = 5
	// longestPause is the longest Retry-After that is waited for outside a stall.Outage.
	longestPause = time.Minute
)

// resends pauses for 50 to 150 ms at first.
var resends = retry.Policy{First: 150 * time.Millisecond, Growth: 2, Jitter: 2.0 / 3}

// InProcessURI is the address of a service that only a Client's Transport can reach.
const InProcessURI = "in-process://catalog"

// network is shared so that connections are.
var network = &http.Transport{
	Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext,
	TLSHandshakeTimeout: dialTimeout, IdleConnTimeout: 15 * time.Second, MaxIdleConnsPerHost: 16,
}

func followNoRedirect(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

// Client is safe for concurrent use. A copy may be given another Auth.
type Client struct {
	Auth      Authorizer        // nil for none
	Transport http.RoundTripper // nil for the network

	base    string
	headers http.Header
	timeout time.Duration
}

// Authorizer adds credentials to requests.
type Authorizer interface {
	Authorize(request *http.Request, body []byte) error
	// Renew is told of a request whose credentials were refused, and reports
	// whether it can get others.
	Renew(refused *http.Request) bool
}

// New returns a client for the service at uri. Of a catalog's properties it
// takes request-timeout and header.NAME; an empty header is never sent.
func New(uri string, properties map[string]string) (*Client, error) {
	u, err := url.Parse(uri)
	if err != nil || u.Hostname() == "" || u.User != nil || strings.ContainsAny(uri, "?#") ||
		u.Scheme != "http" && u.Scheme != "https" && uri != InProcessURI {
		// The text is left out, as it may hold a password.
		return nil, fault.Usagef("an address must look like https://HOST:PORT/PATH; credentials belong in the catalog's properties")
	}
	c := &Client{base: strings.TrimRight(u.String(), "/"), headers: http.Header{}, timeout: defaultTimeout}
	if text, ok := properties["request-timeout"]; ok {
		c.timeout, err = time.ParseDuration(text)
		if err != nil || c.timeout <= 0 {
			return nil, fault.Usagef("property request-timeout is %q; write a duration such as 30s", text)
		}
	}
	for key, value := range properties {
		if name, ok := strings.CutPrefix(key, "header."); ok {
			if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
				return nil, fault.Usagef("property %q is not a valid HTTP header; look for spaces in its name and line breaks in its value", key)
			}
			c.headers.Set(name, value)
		}
	}
	return c, nil
}

// Request is one call.
type Request struct {
	// Path follows the client's address. Names in it must go through Escape.
	Path   string
	Query  url.Values
	Header map[string]string // the client's own headers win
	// Body makes the request a POST: of a form if it is url.Values, else of JSON.
	Body any
	// ReadOnly marks a POST that may be repeated, as a GET may.
	ReadOnly bool
	// Limit bounds the reply; the default is 64 MiB.
	Limit int64
}

// Do sends a request and decodes the JSON reply. A request that changes something
// is sent again only if the service provably did not act on it. A job with work at
// stake repeats a read for as long as it waits for an outage. A change may be out of
// date by then, so the caller decides whether to wait with one.
func (c *Client) Do(ctx context.Context, r Request, reply any) error {
	body, contentType, err := encode(r.Body)
	if err != nil {
		return err
	}
	safe, renewed := r.Body == nil || r.ReadOnly, false
	if !safe {
		stall.WorkAtStake(ctx)
	}
	var outage stall.Outage
	var failure *Error
	for attempt := range resends.Attempts(ctx) {
		request, err := c.build(ctx, r, body, contentType)
		if err != nil {
			return err
		}
		failure = c.send(request, cmp.Or(r.Limit, defaultLimit), reply)
		if failure == nil {
			return nil
		}
		failure.redact(c.secrets(request, r))
		if failure.unauthorized() && !renewed && c.Auth != nil && c.Auth.Renew(request) {
			renewed = true
			attempt.Pause = 0
			continue
		}
		if !failure.IsOutage() || failure.mayHaveActed && !safe {
			return failure
		}
		if attempt.Number >= attempts || failure.retryAfter > longestPause {
			if safe && outage.Wait(ctx, failure) {
				renewed = false // The token may have expired meanwhile.
				attempt.Pause = 0
				continue
			}
			return failure
		}
		attempt.Pause = max(attempt.Pause, failure.retryAfter)
	}
	return errors.Join(failure, context.Cause(ctx))
}

func encode(body any) (data []byte, contentType string, err error) {
	switch body := body.(type) {
	case nil:
		return nil, "", nil
	case url.Values:
		return []byte(body.Encode()), "application/x-www-form-urlencoded", nil
	default:
		data, err = json.Marshal(body)
		return data, "application/json", err
	}
}

func (c *Client) build(ctx context.Context, r Request, body []byte, contentType string) (*http.Request, error) {
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, c.base+r.Path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery = strings.ReplaceAll(r.Query.Encode(), "+", "%20")
	request.Header.Set("Accept", "application/json")
	request.Header.Set("User-Agent", "maintd")
	if body != nil {
		request.Header.Set("Content-Type", contentType)
	}
	for name, value := range r.Header {
		request.Header.Set(name, value)
	}
	for name := range c.headers {
		request.Header.Set(name, c.headers.Get(name))
		if c.headers.Get(name) == "" {
			request.Header.Del(name)
		}
	}
	if c.Auth != nil {
		if err := c.authorize(request, body); err != nil {
			// Not wrapped: a token service's 404 or 504 says nothing about this request.
			return nil, errors.Join(fault.Errorf(fault.ClassOf(err), "%s", err.Error()), ctx.Err())
		}
	}
	return request, nil
}

// authorize is timed, as it may fetch credentials, or wait while another request does.
func (c *Client) authorize(request *http.Request, body []byte) error {
	outer := request.Context()
	return stall.Do(outer, "getting credentials for "+request.URL.Host, func(ctx context.Context) error {
		timed := request.WithContext(ctx)
		err := c.Auth.Authorize(timed, body)
		*request = *timed.WithContext(outer)
		return err
	})
}

func (c *Client) send(request *http.Request, limit int64, reply any) *Error {
	failure := &Error{request: request.Method + " " + request.URL.Scheme + "://" + request.URL.Host + request.URL.EscapedPath()}
	pace.Request(request.Context())
	late := fmt.Errorf("no complete reply within %s; check the service, or raise the property request-timeout", c.timeout)
	ctx, call := stall.Begin(request.Context(), failure.request)
	defer call.End(failure) // failure is filled in by then, and shows no timeout after a success
	ctx, cancel := context.WithTimeoutCause(ctx, c.timeout, late)
	defer cancel()
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	sender := http.Client{Transport: cmp.Or[http.RoundTripper](c.Transport, network), CheckRedirect: followNoRedirect}
	response, err := sender.Do(request.WithContext(httptrace.WithClientTrace(ctx, trace)))
	if err != nil {
		return failure.broken(ctx, err, connected.Load())
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode/100 != 2 {
		body, _ := io.ReadAll(io.LimitReader(response.Body, errorLimit)) // the status says enough
		return failure.refused(response, body)
	}
	body, err := io.ReadAll(io.LimitReader(call.Track(response.Body), limit+1))
	if err != nil {
		return failure.broken(ctx, err, true)
	}
	failure.Status, failure.mayHaveActed = response.StatusCode, true
	if int64(len(body)) > limit {
		failure.message = fmt.Sprintf("the reply is larger than the limit of %d bytes", limit)
		return failure
	}
	if err := json.Unmarshal(body, reply); err != nil {
		failure.message = fmt.Sprintf("the reply is not the expected JSON (%v); check that the address is the catalog's", err)
		return failure
	}
	return nil
}

// secrets are the parts of a request that a reply must not bring into an error.
func (c *Client) secrets(request *http.Request, r Request) []string {
	var secrets []string
	names := []string{"Authorization", relocatedAuthorization, "X-Amz-Security-Token"}
	for name := range c.headers {
		names = append(names, name)
	}
	for _, name := range names {
		value := request.Header.Get(name)
		secrets = append(secrets, value[strings.LastIndexByte(value, ' ')+1:])
	}
	if form, ok := r.Body.(url.Values); ok {
		secrets = append(secrets, form.Get("client_secret"), url.QueryEscape(form.Get("client_secret")))
	}
	return secrets
}
