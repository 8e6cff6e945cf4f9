package schema

import (
	"encoding/hex"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var decimalPattern = regexp.MustCompile(`^[+-]?(\d{1,80}(\.\d{0,80})?|\.\d{1,80})$`)

// Parse reads a value of type t as a person writes it. A timestamp without an
// offset is in UTC; binary is hexadecimal.
func Parse(t Type, s string) (Value, error) {
	value, ok, example := parse(t, s)
	if !ok {
		return nil, fmt.Errorf("%q is not a value of type %s; write %s", s, t, example)
	}
	return value, nil
}

func parse(t Type, s string) (value Value, ok bool, example string) {
	switch t.Kind {
	case Boolean:
		isTrue := strings.EqualFold(s, "true")
		return isTrue, isTrue || strings.EqualFold(s, "false"), "true or false"
	case Int8, Int16, Int32, Int64:
		n, err := strconv.ParseInt(s, 10, 8<<(t.Kind-Int8))
		return n, err == nil, "a whole number in its range"
	case Float, Double:
		f, err := strconv.ParseFloat(s, 32<<(t.Kind-Float))
		return f, err == nil, "a number such as 1.5"
	case Decimal:
		example = fmt.Sprintf("a number with at most %d digits after the point", t.Scale)
		if !decimalPattern.MatchString(s) {
			return nil, false, example
		}
		r, _ := new(big.Rat).SetString(s)
		r.Mul(r, new(big.Rat).SetInt(PowerOfTen(t.Scale)))
		return r.Num(), r.IsInt(), example
	case Date:
		day, err := time.Parse(time.DateOnly, s)
		return day.Unix() / secondsPerDay, err == nil, "a date such as 2026-10-31"
	case Time:
		at, ok := parseTime("1970-01-01T"+s, false)
		return at.UnixNano(), ok, "a time such as 13:45:00"
	case Timestamp, TimestampTZ:
		at, ok := parseTime(strings.Replace(s, " ", "T", 1), t.Kind == TimestampTZ)
		return at, ok, "a timestamp such as 2026-10-31 13:45:00"
	case String:
		return s, true, ""
	case UUID:
		b, err := hex.DecodeString(strings.ReplaceAll(s, "-", ""))
		return b, err == nil && len(b) == 16, "32 hexadecimal digits"
	case Binary, Fixed:
		b, err := hex.DecodeString(s)
		return b, err == nil && (t.Kind == Binary || len(b) == t.Length), "two hexadecimal digits for each byte"
	default:
		return nil, false, "a condition on one of its primitive fields"
	}
}

func parseTime(s string, zoned bool) (time.Time, bool) {
	layouts := []string{"2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly}
	if zoned {
		layouts = append(layouts, time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05Z07")
	}
	for _, layout := range layouts {
		if at, err := time.Parse(layout, s); err == nil {
			return at.UTC(), true
		}
	}
	return time.Time{}, false
}
