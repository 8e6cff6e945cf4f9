package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"maintd/host/internal/base/fault"
)

// Bearer is a fixed token.
type Bearer string

// Authorize implements Authorizer.
func (b Bearer) Authorize(request *http.Request, _ []byte) error {
	token := strings.TrimSpace(string(b))
	if !httpguts.ValidHeaderFieldValue(token) {
		return fault.Usagef("the token holds a line break or another control character")
	}
	request.Header.Set("Authorization", "Bearer "+token)
	return nil
}

// Renew implements Authorizer.
func (Bearer) Renew(*http.Request) bool { return false }

// ClientCredentials gets tokens by OAuth2's grant of that name, and replaces each
// before it expires or when it is refused.
type ClientCredentials struct {
	server *Client
	path   string
	form   url.Values

	mu      sync.Mutex
	token   string
	renewAt time.Time // zero if the token's life is not known
}

// NewClientCredentials posts form to the server's path for each token. A token that
// is given serves until it is refused.
func NewClientCredentials(server *Client, path string, form url.Values, token string) *ClientCredentials {
	form.Set("grant_type", "client_credentials")
	return &ClientCredentials{server: server, path: path, form: form, token: strings.TrimSpace(token)}
}

// Authorize implements Authorizer.
func (c *ClientCredentials) Authorize(request *http.Request, _ []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.token == "" || !c.renewAt.IsZero() && time.Now().After(c.renewAt) {
		if err := c.fetch(request.Context()); err != nil {
			return fmt.Errorf("getting an OAuth2 token with the properties credential, scope and oauth2-server-uri: %w", err)
		}
	}
	return Bearer(c.token).Authorize(request, nil)
}

func (c *ClientCredentials) fetch(ctx context.Context) error {
	var reply struct {
		Token     string      `json:"access_token"`
		ExpiresIn json.Number `json:"expires_in"` // some servers quote it
	}
	asked := time.Now()
	if err := c.server.Do(ctx, Request{Path: c.path, Body: c.form, ReadOnly: true, Limit: 1 << 20}, &reply); err != nil {
		return err
	}
	c.token = strings.TrimSpace(reply.Token)
	c.renewAt = time.Time{}
	if c.token == "" {
		return errors.New("the reply has no access_token")
	}
	if seconds, err := reply.ExpiresIn.Float64(); err == nil && seconds > 0 {
		const share, longest = 0.8, 24 * 60 * 60
		c.renewAt = asked.Add(time.Duration(min(seconds*share, longest) * float64(time.Second)))
	}
	return nil
}

// Renew implements Authorizer.
func (c *ClientCredentials) Renew(refused *http.Request) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	// Another request may have replaced it already.
	if sent := "Bearer " + c.token; refused.Header.Get("Authorization") == sent || refused.Header.Get(relocatedAuthorization) == sent {
		c.token = ""
	}
	return true
}
