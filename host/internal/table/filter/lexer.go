package filter

import (
	"fmt"
	"regexp"
	"strings"
)

type tokenKind uint8

const (
	end tokenKind = iota
	word
	quotedName
	stringLiteral
	number
	symbol
)

type token struct {
	kind   tokenKind
	text   string // without quotes
	offset int
}

func (t token) String() string {
	if t.kind == end {
		return "the end"
	}
	return fmt.Sprintf("%q at position %d", t.text, t.offset+1)
}

// tokenPattern has one group for each kind, in their order.
var tokenPattern = regexp.MustCompile(`^(?:([\pL_][\pL\pN_]*)` +
	"|(`(?:[^`]|``)*`" + `|"(?:[^"]|"")*")` +
	`|('(?:[^']|'')*')` +
	`|([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)` +
	`|(<=|>=|<>|!=|==|[<>=(),.]))`)

func tokenize(source string) ([]token, error) {
	var tokens []token
	for rest := source; ; {
		rest = strings.TrimLeft(rest, " \t\r\n")
		offset := len(source) - len(rest)
		if rest == "" {
			return append(tokens, token{kind: end}), nil
		}
		match := tokenPattern.FindStringSubmatch(rest)
		if match == nil {
			if strings.ContainsAny(rest[:1], "'\"`") {
				return nil, fmt.Errorf("the quote at position %d is never closed", offset+1)
			}
			return nil, fmt.Errorf("unexpected %q at position %d", []rune(rest)[0], offset+1)
		}
		next := token{kind: word, text: match[0], offset: offset}
		for match[next.kind] == "" {
			next.kind++
		}
		if next.kind == quotedName || next.kind == stringLiteral {
			quote := next.text[:1]
			next.text = strings.ReplaceAll(next.text[1:len(next.text)-1], quote+quote, quote)
		}
		tokens, rest = append(tokens, next), rest[len(match[0]):]
	}
}
