package store

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	known "maintd/host/internal/base/properties"
)

// properties are a catalog's properties under canonical keys, so that
// "s3.path-style-access" and "hadoop.s3.path.style.access" are one key.
type properties map[string]string

func newProperties(given map[string]string) properties {
	p := make(properties, len(given))
	for key, value := range given {
		// Between two spellings of a key, the choice must not vary from run to run.
		p[canonicalKey(key)] = max(value, p[canonicalKey(key)])
	}
	return p
}

func canonicalKey(key string) string { return known.Canonical(key) }

// first returns the value of the first key that has one.
func (p properties) first(keys ...string) string {
	for _, key := range keys {
		if value := p[canonicalKey(key)]; value != "" {
			return value
		}
	}
	return ""
}

// under merges the properties below some prefixes, of which earlier ones win.
func (p properties) under(prefixes ...string) properties {
	merged := properties{}
	for _, prefix := range slices.Backward(prefixes) {
		for key, value := range p {
			if name, ok := strings.CutPrefix(key, canonicalKey(prefix)); ok && (value != "" || isTag(key)) {
				merged[name] = value
			}
		}
	}
	return merged
}

// isTag reports whether a key ends in the name of a tag, whose value may be empty.
func isTag(key string) bool { return strings.Contains(key, ".tags.") }

func (p properties) flag(key string, fallback bool) (bool, error) {
	text := p.first(key)
	if text == "" {
		return fallback, nil
	}
	value, err := strconv.ParseBool(strings.ToLower(text))
	if err != nil {
		return false, fmt.Errorf("property %s is %q; use true or false", key, text)
	}
	return value, nil
}

// secrets returns the values that no message may show, longest first.
func (p properties) secrets() []string {
	const shortest = 6 // Blanking "true" or "1" would only garble messages.
	var secrets []string
	for key, value := range p {
		secret := slices.ContainsFunc([]string{"secret", "token", "password", "credential", ".key.", ".sas.", ".connection.string."},
			func(word string) bool { return strings.Contains(key+".", word) })
		if secret && len(value) >= shortest {
			secrets = append(secrets, value, url.QueryEscape(value))
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	return secrets
}

// parseEndpoint accepts a URL, or a bare HOST:PORT as Hadoop does.
func parseEndpoint(property, endpoint, defaultScheme string) (string, error) {
	if !strings.Contains(endpoint, "://") {
		endpoint = defaultScheme + "://" + endpoint
	}
	u, err := url.Parse(endpoint)
	if err != nil || u.Host == "" || u.User != nil || u.RawQuery != "" || (u.Scheme != "http" && u.Scheme != "https") {
		return "", fmt.Errorf("property %s must look like https://HOST:PORT, with no credentials in it", property)
	}
	return strings.TrimSuffix(endpoint, "/"), nil
}
