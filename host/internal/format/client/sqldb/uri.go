package sqldb

import (
	"net/url"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/text"
)

// CheckURI refuses a URI that is malformed in such a way that a password could pass for a
// name, which the drivers' errors would show. It reads no file and makes no connection.
func CheckURI(uri string, properties map[string]string) error {
	uri = strings.TrimPrefix(uri, "jdbc:")
	switch scheme, rest, _ := strings.Cut(uri, ":"); scheme {
	case "sqlite":
		if text.HoldsSecret(rest) {
			return fault.Usagef("a SQLite database has no login; write sqlite:FILE")
		}
	case "postgres", "postgresql", "mysql", "mariadb":
		if _, _, ok := parseServer(uri, properties); !ok {
			return malformed(scheme)
		}
	}
	return nil
}

// namesHoldOptions reports whether options have slipped into the host, the database, the
// user or another option, as with ;password=X.
func namesHoldOptions(u *url.URL, options url.Values) bool {
	if strings.ContainsAny(u.Host+u.Path+u.User.Username(), ";&=") || strings.Contains(u.Path, ":") {
		return true
	}
	for name, values := range options {
		isSecret := strings.Contains(strings.ToLower(name), "password")
		for _, value := range values {
			if !isSecret && text.HoldsSecret(" "+value) || strings.ContainsAny(name, " :;,?=@") {
				return true
			}
		}
	}
	return false
}
