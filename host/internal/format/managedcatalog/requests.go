package managedcatalog

import (
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"maintd/host/internal/format/paimon/tableschema"
)

const (
	maxBodyBytes = 32 << 20
	maxNameBytes = 255
	maxPageSize  = 1000
)

func decode(request *http.Request, into any) error {
	var body []byte
	if request.Body != nil && request.ContentLength <= maxBodyBytes {
		var err error
		if body, err = io.ReadAll(io.LimitReader(request.Body, maxBodyBytes+1)); err != nil {
			return invalid("the request was cut short: %v", err)
		}
	}
	if request.ContentLength > maxBodyBytes || len(body) > maxBodyBytes {
		return refuse(http.StatusRequestEntityTooLarge,
			"the request is larger than the limit of %d bytes; send less at a time", maxBodyBytes)
	}
	if !utf8.Valid(body) || tableschema.NestsTooDeep(body) {
		return invalid("a request must be UTF-8, and nest at most %d deep", tableschema.MaxJSONDepth)
	}
	if err := json.Unmarshal(body, into); err != nil {
		return malformed(err)
	}
	return nil
}

func malformed(err error) error {
	return invalid("the request is not the JSON that this call takes: %.300v", err.Error())
}

// isText reports whether both databases can hold a string as it is.
func isText(s string) bool { return utf8.ValidString(s) && !strings.ContainsRune(s, 0) }

func checkPathNames(request *http.Request) error {
	if path := request.URL.Path; len(path) > 8*maxNameBytes || !isText(path) {
		return invalid("names must be text of at most %d bytes", maxNameBytes)
	}
	return nil
}

// pathName undoes Java's encoding of a space as +, where a true + is %2B.
func pathName(request *http.Request, wildcard string) string {
	_, pattern, _ := strings.Cut(request.Pattern, " ")
	segments := strings.Split(request.URL.EscapedPath(), "/")
	for i, part := range strings.Split(pattern, "/") {
		if part == "{"+wildcard+"}" && strings.Contains(segments[i], "+") {
			if name, err := url.QueryUnescape(segments[i]); err == nil {
				return name
			}
		}
	}
	return request.PathValue(wildcard)
}

// checkName admits what can be one element of a path, and cannot be taken for a branch or a system table.
func checkName(kind, name string) error {
	if strings.TrimSpace(name) == "" || len(name) > maxNameBytes || name == "." || name == ".." ||
		strings.ContainsAny(name, `/\$`) || strings.ContainsFunc(name, unicode.IsControl) {
		return invalid(`%.300q cannot name a %s: use 1 to %d bytes, without /, \, $ or control characters`, name, kind, maxNameBytes)
	}
	return nil
}

// page picks one page of names from those that it is offered in order.
type page struct {
	from, prefix string
	exact        bool
	remaining    int
	next         *string
}

func pageOf(request *http.Request, patternKey string) (*page, error) {
	query, size := request.URL.Query(), 0
	if text := query.Get("maxResults"); text != "" {
		var err error
		if size, err = strconv.Atoi(text); err != nil {
			return nil, invalid("maxResults must be a number")
		}
	}
	return newPage(query.Get(patternKey), query.Get("pageToken"), size)
}

func newPage(pattern, token string, size int) (*page, error) {
	from, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil || !isText(string(from)) || size < 0 {
		return nil, invalid("pageToken must be one that this catalog gave, and maxResults must not be negative")
	}
	prefix, open := strings.CutSuffix(pattern, "%")
	if strings.Contains(prefix, "%") || !isText(prefix) {
		return nil, invalid("a pattern is a name, or the start of one and then %%")
	}
	if size == 0 || size > maxPageSize {
		size = maxPageSize
	}
	return &page{from: max(string(from), prefix), prefix: prefix, exact: !open && pattern != "", remaining: size}, nil
}

// accepts is asked about the names at or after p.from, until it first says no.
func (p *page) accepts(name string) bool {
	if !strings.HasPrefix(name, p.prefix) || p.exact && name != p.prefix {
		return false
	}
	if p.remaining == 0 {
		p.next = new(base64.RawURLEncoding.EncodeToString([]byte(name)))
		return false
	}
	p.remaining--
	return true
}

// fetch returns the page's values, given a query for names and values that ends in a condition.
func (p *page) fetch(s session, query string, args ...any) ([]string, error) {
	values := []string{}
	err := s.pairs(func(name, value string) bool {
		taken := p.accepts(name)
		if taken {
			values = append(values, value)
		}
		return taken
	}, query+` AND name >= ? ORDER BY name LIMIT ?`, append(args, p.from, p.remaining+1)...)
	return values, err
}

func (p *page) reply(key string, items any) object {
	return object{key: items, "nextPageToken": p.next}
}
