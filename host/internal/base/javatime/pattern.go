package javatime

import (
	"errors"
	"fmt"
	"strings"
)

const (
	maxPatternBytes = 1 << 10
	maxDigits       = 9
)

// Pattern is a pattern of Java's DateTimeFormatter, for parsing.
type Pattern struct{ parts []part }

// part is one of: literal text, an optional section, or a field.
type part struct {
	literal string
	section []part

	field              field
	minWidth, maxWidth int
	// reserved digits belong to the fields of fixed width that follow directly.
	reserved int
	// add and scale turn the digits into the field's value.
	add, scale int
	monthName  bool
}

type field int

const (
	noField field = iota
	year
	yearOfEra
	month
	dayOfMonth
	dayOfYear
	hour
	minute
	second
	nanosecond
	fieldCount
)

// Compile knows the letters y, u, M, d, D, H, m, s and S, quoted text and optional
// sections. It names any other letter in its error.
func Compile(pattern string) (*Pattern, error) {
	if len(pattern) > maxPatternBytes {
		return nil, fmt.Errorf("the pattern is longer than %d bytes", maxPatternBytes)
	}
	parts, rest, err := compileSection(pattern)
	if err == nil && rest != "" {
		err = errors.New("a ] closes no [")
	}
	return &Pattern{parts}, err
}

// compileSection stops at the ] that ends a section, or else at the pattern's end.
func compileSection(pattern string) (parts []part, rest string, err error) {
	leader := -1 // the number that gives digits up to those after it
	for rest = pattern; rest != "" && rest[0] != ']'; {
		var next part
		switch c := rest[0]; {
		case c == '[':
			next.section, rest, err = compileSection(rest[1:])
			rest = strings.TrimPrefix(rest, "]")
		case c == '\'':
			next.literal, rest, err = cutQuoted(rest[1:])
		case c == '{' || c == '}' || c == '#':
			err = fmt.Errorf("%q is reserved", c)
		case 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z':
			after := strings.TrimLeft(rest, rest[:1])
			next, err = compileField(c, len(rest)-len(after))
			rest = after
		default:
			next.literal, rest = rest[:1], rest[1:]
		}
		if err != nil {
			return nil, "", err
		}
		switch {
		case next.maxWidth == 0:
			leader = -1
		case leader >= 0 && next.minWidth == next.maxWidth:
			parts[leader].reserved += next.maxWidth
		default:
			if leader >= 0 {
				parts[leader].reserved = 0
			}
			leader = len(parts)
		}
		parts = append(parts, next)
	}
	return parts, rest, nil
}

// cutQuoted reads up to the closing quote. Two quotes in a row stand for one.
func cutQuoted(s string) (literal, rest string, err error) {
	for i := 0; i < len(s); i++ {
		switch {
		case s[i] != '\'':
		case strings.HasPrefix(s[i+1:], "'"):
			i++
		case i == 0:
			return "'", s[1:], nil
		default:
			return strings.ReplaceAll(s[:i], "''", "'"), s[i+1:], nil
		}
	}
	return "", "", errors.New("a quote is not closed")
}

var fieldOfLetter = map[byte]field{
	'u': year, 'y': yearOfEra, 'M': month, 'd': dayOfMonth, 'D': dayOfYear, 'H': hour, 'm': minute, 's': second, 'S': nanosecond,
}

func compileField(letter byte, count int) (part, error) {
	const anyWidth = 19
	p := part{field: fieldOfLetter[letter], minWidth: count, maxWidth: count, scale: 1}
	isYear := p.field == year || p.field == yearOfEra
	switch {
	case p.field == nanosecond && count <= maxDigits:
		for range maxDigits - count {
			p.scale *= 10
		}
	case isYear && count == 2:
		p.add = 2000
	case isYear && count <= maxDigits, p.field != noField && count == 1:
		p.maxWidth = anyWidth
	case p.field == dayOfYear && count <= 3:
		p.maxWidth = 3
	case p.field == month && count == 3:
		p = part{field: month, monthName: true}
	case p.field == noField || count > 2:
		return p, fmt.Errorf("%s is not supported", strings.Repeat(string(letter), count))
	}
	return p, nil
}
