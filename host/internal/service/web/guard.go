package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"maintd/host/internal/base/fault"
)

// Trusted types turn any use of innerHTML and its like into an error.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

var safetyHeaders = map[string]string{
	"Content-Security-Policy":      contentSecurityPolicy,
	"Cross-Origin-Resource-Policy": "same-origin",
	"X-Content-Type-Options":       "nosniff",
	"X-Frame-Options":              "DENY",
	"Referrer-Policy":              "same-origin",
	"Cache-Control":                "no-store",
}

// guard decides who gets an answer.
type guard struct {
	token   string
	origins http.CrossOriginProtection
}

// admitHost applies to every request. Another site can point its own name at
// 127.0.0.1, and its pages are then of the same origin as the daemon: only the
// Host header, or a token, tells them apart.
func (g *guard) admitHost(r *http.Request) error {
	if g.token == "" && !isLoopback((&url.URL{Host: r.Host}).Hostname()) {
		return refusef(http.StatusForbidden, "without a token the daemon answers only to localhost and loopback addresses, not to %q; use one of those, or set token under [daemon]", r.Host)
	}
	return nil
}

// admitCaller applies to the routes that give data or change something.
func (g *guard) admitCaller(r *http.Request) error {
	// The standard protection lets every GET pass, but some of ours read storage.
	site := r.Header.Get("Sec-Fetch-Site")
	if g.origins.Check(r) != nil || site == "cross-site" || site == "same-site" {
		return refusef(http.StatusForbidden, "another site's page may not use the daemon; open its address directly")
	}
	if g.token == "" {
		return nil
	}
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	// Comparing hashes hides the token's length too.
	got, want := sha256.Sum256([]byte(strings.TrimSpace(given))), sha256.Sum256([]byte(g.token))
	if subtle.ConstantTimeCompare(got[:], want[:]) != 1 || !strings.EqualFold(scheme, "Bearer") {
		return refusef(http.StatusUnauthorized, "the token is missing or wrong; send the one under [daemon] as Authorization: Bearer TOKEN")
	}
	return nil
}

func isLoopback(host string) bool {
	ip, _ := netip.ParseAddr(host)
	return ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

// checkToken refuses what a header would not carry unchanged.
func checkToken(token string) error {
	if strings.TrimSpace(token) != token || strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return fault.Usagef("the token must be printable ASCII with no space at either end; look for a line break after it")
	}
	return nil
}
