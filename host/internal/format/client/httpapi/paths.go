package httpapi

import (
	"net/url"
	"strings"
)

// Escape makes a name one element of a path. It also escapes "+", which Java's servers would read as a
// space, and the dots of "..".
func Escape(name string) string {
	if name == "." || name == ".." {
		return strings.Repeat("%2E", len(name))
	}
	return strings.ReplaceAll(url.QueryEscape(name), "+", "%20")
}

// Prefix makes a path of text that a service gave, which may have several
// elements and may be escaped already. The empty text gives the empty path.
func Prefix(text string) string {
	var path strings.Builder
	for element := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '/' }) {
		if plain, err := url.PathUnescape(element); err == nil {
			// What came bare stays bare: a colon means something to some routers.
			if plain == element && element != "." && element != ".." {
				path.WriteString("/" + url.PathEscape(element))
				continue
			}
			element = plain
		}
		path.WriteString("/" + Escape(element))
	}
	return path.String()
}
