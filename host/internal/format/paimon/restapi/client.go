package restapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/client/httpapi"
)

// Client calls one catalog. Its errors are httpapi's.
type Client struct {
	// Options are the caller's, over the server's defaults and under its overrides.
	Options map[string]string

	http *httpapi.Client
	root string
}

// Connect fetches the catalog's configuration. The options are those of Java's client.
// The transport is nil for the network.
func Connect(ctx context.Context, transport http.RoundTripper, uri, warehouse string, options map[string]string) (*Client, error) {
	auth, err := authorizer(options)
	if err != nil {
		return nil, err
	}
	first, err := httpapi.New(uri, options)
	if err != nil {
		return nil, err
	}
	first.Auth, first.Transport = auth, transport
	request := httpapi.Request{Path: "/v1/config"}
	warehouse = cmp.Or(warehouse, options["warehouse"])
	if warehouse != "" {
		request.Query = url.Values{"warehouse": {warehouse}}
	}
	var config Config
	if err := first.Do(ctx, request, &config); httpapi.HasStatus(err, http.StatusNotFound) {
		return nil, fault.Usagef("%w; check the catalog's warehouse, and its uri, which ends before /v1", err)
	} else if err != nil {
		return nil, err
	}

	c := &Client{Options: map[string]string{}}
	for _, layer := range []map[string]string{config.Defaults, options, config.Overrides} {
		maps.Copy(c.Options, layer)
	}
	if c.http, err = httpapi.New(uri, c.Options); err != nil {
		return nil, fmt.Errorf("in the configuration that the catalog sent: %w", err)
	}
	c.http.Auth, c.http.Transport = auth, transport
	c.root = "/v1"
	if prefix := c.Options["prefix"]; prefix != "" {
		c.root += "/" + httpapi.Escape(prefix)
	}
	return c, nil
}

func authorizer(options map[string]string) (httpapi.Authorizer, error) {
	provider := strings.ToLower(options["token.provider"])
	if provider == "" && options["dlf.access-key-id"]+options["dlf.token-path"]+options["dlf.token-loader"] != "" {
		provider = "dlf"
	}
	switch token := options["token"]; {
	case provider != "" && provider != "bear" && provider != "bearer":
		return nil, fault.Unsupportedf("token.provider=%s is not supported; use a bearer token, with token.provider=bear", provider)
	case token != "":
		return httpapi.Bearer(token), nil
	case provider != "":
		return nil, fault.Usagef("token.provider=%s needs the property token", provider)
	default:
		return nil, nil
	}
}

func (c *Client) databasePath(database string) string {
	return c.root + "/databases/" + httpapi.Escape(database)
}

func (c *Client) tablePath(id Identifier) string {
	return c.databasePath(id.Database) + "/tables/" + httpapi.Escape(id.Object)
}

// list leaves the size of a page to the server, as some refuse one above their own.
func list[T any](ctx context.Context, c *Client, path, key string) ([]T, error) {
	return httpapi.Pages(func(token string) ([]T, string, error) {
		request := httpapi.Request{Path: path}
		if token != "" {
			request.Query = url.Values{"pageToken": {token}}
		}
		return httpapi.Page[T](ctx, c.http, request, key, "nextPageToken")
	})
}

// Databases lists the databases' names.
func (c *Client) Databases(ctx context.Context) ([]string, error) {
	return list[string](ctx, c, c.root+"/databases", "databases")
}

// Tables lists the names of a database's tables.
func (c *Client) Tables(ctx context.Context, database string) ([]string, error) {
	return list[string](ctx, c, c.databasePath(database)+"/tables", "tables")
}

// Location is where a table's files are.
type Location struct{ Name, Path string }

// Locations lists a database's tables with their folders. Not every server can.
func (c *Client) Locations(ctx context.Context, database string) ([]Location, error) {
	return list[Location](ctx, c, c.databasePath(database)+"/table-details", "tableDetails")
}

// Table describes a table or a branch.
func (c *Client) Table(ctx context.Context, id Identifier) (Table, error) {
	var t Table
	err := c.http.Do(ctx, httpapi.Request{Path: c.tablePath(id)}, &t)
	return t, err
}

// DataToken fetches credentials for a table's files.
func (c *Client) DataToken(ctx context.Context, id Identifier) (DataToken, error) {
	var token DataToken
	err := c.http.Do(ctx, httpapi.Request{Path: c.tablePath(id) + "/token"}, &token)
	return token, err
}

// LatestSnapshot returns nil if the table has none yet.
func (c *Client) LatestSnapshot(ctx context.Context, id Identifier) (json.RawMessage, error) {
	var reply struct{ Snapshot TableSnapshot }
	err := c.http.Do(ctx, httpapi.Request{Path: c.tablePath(id) + "/snapshot"}, &reply)
	if status, kind := httpapi.Refusal(err); status == http.StatusNotFound && kind == ResourceSnapshot {
		return nil, nil
	} else if err == nil && reply.Snapshot.Snapshot == nil {
		err = errors.New("the catalog's reply has no snapshot")
	}
	return reply.Snapshot.Snapshot, err
}

// Commit reports whether the server says that it took the snapshot.
func (c *Client) Commit(ctx context.Context, id Identifier, commit Commit) (bool, error) {
	var reply commitReply
	err := c.http.Do(ctx, httpapi.Request{Path: c.tablePath(id) + "/commit", Body: commit}, &reply)
	return bool(reply), err
}

// commitReply refuses a reply without "success", so that it is not taken for a lost race.
type commitReply bool

func (v *commitReply) UnmarshalJSON(data []byte) error {
	var reply struct{ Success *bool }
	if err := json.Unmarshal(data, &reply); err != nil || reply.Success == nil {
		return errors.New("it does not say whether the commit succeeded")
	}
	*v = commitReply(*reply.Success)
	return nil
}
