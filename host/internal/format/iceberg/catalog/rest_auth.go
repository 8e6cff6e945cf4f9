package catalog

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/client/httpapi"
	"maintd/host/internal/format/iceberg/meta"
)

// restAuthorizer reads the properties of Java's client. It returns nil for no credentials.
func restAuthorizer(ctx context.Context, uri string, p meta.Properties) (httpapi.Authorizer, error) {
	kind := strings.ToLower(p["rest.auth.type"])
	if p.Bool("rest.sigv4-enabled", false) {
		kind = "sigv4"
	}
	switch kind {
	case "none":
		return nil, nil
	case "", "oauth2":
		return tokenAuthorizer(uri, p)
	case "sigv4":
		signer, err := httpapi.NewSigV4(ctx, awsSettings(p, "rest.", cmp.Or(p["rest.signing-name"], "execute-api"), p["rest.signing-region"]))
		if err != nil {
			return nil, err
		}
		signer.Token, err = tokenAuthorizer(uri, p)
		return signer, err
	default:
		return nil, fault.Unsupportedf("rest.auth.type %q is not supported; the types are none, oauth2 and sigv4", kind)
	}
}

// awsSettings takes the keys below prefix, or else those for all of AWS.
func awsSettings(p meta.Properties, prefix, service, region string) httpapi.AWSSettings {
	if p[prefix+"access-key-id"]+p[prefix+"secret-access-key"] == "" {
		prefix = "client."
	}
	return httpapi.AWSSettings{
		Service: service, Region: cmp.Or(region, p["client.region"], p["client.assume-role.region"]), Properties: p,
		AccessKey: p[prefix+"access-key-id"], SecretKey: p[prefix+"secret-access-key"], SessionToken: p[prefix+"session-token"],
	}
}

func tokenAuthorizer(uri string, p meta.Properties) (httpapi.Authorizer, error) {
	if p["credential"] == "" {
		if p["token"] == "" {
			return nil, nil
		}
		return httpapi.Bearer(p["token"]), nil
	}
	form := url.Values{"client_secret": {strings.TrimSpace(p["credential"])}, "scope": {p.Get("scope", "catalog")}}
	if id, secret, ok := strings.Cut(form.Get("client_secret"), ":"); ok {
		form["client_id"], form["client_secret"] = []string{id}, []string{secret}
	}
	for _, key := range []string{"audience", "resource"} {
		if p[key] != "" {
			form.Set(key, p[key])
		}
	}
	address, own := cmp.Or(p["oauth2-server-uri"], "v1/oauth/tokens"), strings.TrimRight(uri, "/")+"/"
	if !strings.Contains(address, "://") {
		address = own + strings.TrimLeft(address, "/")
	}
	// Headers that are meant for the catalog go to no other service.
	if !strings.HasPrefix(address, own) {
		p = meta.Properties{"token": p["token"], "request-timeout": p.Get("request-timeout", "1m")}
	}
	server, err := httpapi.New(address, p)
	if err != nil {
		return nil, fmt.Errorf("property oauth2-server-uri: %w", err)
	}
	// To the client a final slash means nothing, but it does to some token services.
	return httpapi.NewClientCredentials(server, address[len(strings.TrimRight(address, "/")):], form, p["token"]), nil
}

// withToken is the client for a table that has a token of its own.
func withToken(client httpapi.Client, token string) *httpapi.Client {
	if signer, ok := client.Auth.(*httpapi.SigV4); ok && token != "" {
		own := *signer
		own.Token, client.Auth = httpapi.Bearer(token), &own
	} else if token != "" {
		client.Auth = httpapi.Bearer(token)
	}
	return &client
}
