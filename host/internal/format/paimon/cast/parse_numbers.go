package cast

import (
	"bytes"
	"math"
	"regexp"
	"strconv"
	"strings"

	"maintd/host/internal/base/schema"
)

func textToBoolean(_, _ side) convert {
	return func(dst, text []byte) ([]byte, error) {
		switch string(bytes.ToLower(text)) {
		case "t", "true", "y", "yes", "1":
			return appendBoolean(dst, true), nil
		case "f", "false", "n", "no", "0":
			return appendBoolean(dst, false), nil
		default:
			return dst, errUnparsable
		}
	}
}

// isDigits is true of empty text.
func isDigits(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

// trim is Java's String.trim, which also takes control characters off.
func trim(text string) string { return strings.TrimFunc(text, func(r rune) bool { return r <= ' ' }) }

func cutSign(text string) (sign, rest string) {
	if text != "" && (text[0] == '+' || text[0] == '-') {
		return text[:1], text[1:]
	}
	return "", text
}

// parseInteger drops a fraction, and allows no spaces. A lone point is 0.
func parseInteger(text string, bits int) (int64, error) {
	sign, number := cutSign(text)
	whole, fraction, _ := strings.Cut(number, ".")
	if number == "" || !isDigits(whole) || !isDigits(fraction) {
		return 0, errUnparsable
	}
	n, err := strconv.ParseInt(sign+"0"+whole, 10, bits)
	if err != nil {
		return 0, errOutOfRange
	}
	return n, nil
}

func textToInteger(_, to side) convert {
	bits := 8 << (to.Kind - schema.Int8)
	return func(dst, text []byte) ([]byte, error) {
		n, err := parseInteger(string(text), bits)
		return appendWrapped(dst, n, to.Kind), err
	}
}

// floatPattern is a Java literal, decimal or hexadecimal, without its sign.
var floatPattern = regexp.MustCompile(`^((?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|` +
	`0[xX](?:[[:xdigit:]]+\.?[[:xdigit:]]*|\.[[:xdigit:]]+)[pP][+-]?\d+)[fFdD]?$`)

// javaNaN has other bits than Go's.
var javaNaN = math.Float64frombits(0x7FF8 << 48)

// parseFloat is Double.parseDouble or Float.parseFloat.
func parseFloat(text string, bits int) (float64, error) {
	sign, number := cutSign(trim(text))
	if number == "NaN" {
		return javaNaN, nil
	}
	if number != "Infinity" {
		match := floatPattern.FindStringSubmatch(number)
		if match == nil {
			return 0, errUnparsable
		}
		number = match[1]
	}
	x, _ := strconv.ParseFloat(sign+number, bits) // what is too large is infinite in Java too
	return x, nil
}

func textToFloat(_, to side) convert {
	return func(dst, text []byte) ([]byte, error) {
		x, err := parseFloat(string(text), 8*to.leaf.Width)
		return appendFloat(dst, x, to.Kind), err
	}
}
