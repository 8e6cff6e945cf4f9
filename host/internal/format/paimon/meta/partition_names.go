package meta

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	"maintd/host/internal/base/schema"
)

// spelling prints a non-null partition value for a folder's name, unescaped.
type spelling func(schema.Type, schema.Value) string

// LegacySpelling is Java's toString of the internal value, and the default.
func LegacySpelling(t schema.Type, value schema.Value) string {
	switch v := value.(type) {
	case int64:
		if t.Kind == schema.Time {
			v /= int64(time.Millisecond)
		}
		return strconv.FormatInt(v, 10)
	case float64:
		return javaFloat(v, 32<<(t.Kind-schema.Float))
	case time.Time:
		return javaDateTime(v)
	case []byte:
		return string(v)
	default:
		return schema.Format(t, value)
	}
}

// The days of the years 1 to 9999, counted from 1970.
const firstDay, lastDay = -719_162, 2_932_896

// isSpelling reports whether a text that is no value of type t as people write it is one in a folder's name.
func (l DataLayout) isSpelling(t schema.Type, text string) bool {
	n, err := strconv.ParseInt(text, 10, 32)
	switch t.Kind {
	case schema.Date:
		return err == nil && firstDay <= n && n <= lastDay && l.Spell(t, n) == text
	case schema.Time:
		sinceMidnight := time.Duration(n) * time.Millisecond
		return err == nil && 0 <= n && sinceMidnight < 24*time.Hour && l.Spell(t, int64(sinceMidnight)) == text
	default:
		return t.Kind == schema.Binary || t.Kind == schema.Fixed
	}
}

// castSpelling is the SQL cast to a string, for partition.legacy-name=false. It
// depends on the writer's time zone.
func castSpelling(zone *time.Location) spelling {
	return func(t schema.Type, value schema.Value) string {
		switch t.Kind {
		case schema.Date:
			return schema.Format(t, value)
		case schema.Time:
			clock := time.Unix(0, value.(int64)).UTC()
			fraction := fmt.Sprintf("%03d", clock.Nanosecond()/int(time.Millisecond))
			digits := min(t.Precision, max(1, len(strings.TrimRight(fraction, "0"))))
			return withFraction(clock.Format(time.TimeOnly), fraction[:digits])
		case schema.Timestamp, schema.TimestampTZ:
			at := value.(time.Time)
			if t.Kind == schema.TimestampTZ {
				at = at.In(zone)
			}
			fraction := fmt.Sprintf("%09d", at.Nanosecond())
			digits := max(t.Precision, len(strings.TrimRight(fraction, "0")))
			return withFraction(at.Format(time.DateTime), fraction[:digits])
		default:
			return LegacySpelling(t, value)
		}
	}
}

// pythonSpelling is Python's str, which pypaimon used before 2.1, unescaped.
func pythonSpelling(t schema.Type, value schema.Value) string {
	switch v := value.(type) {
	case bool:
		if v {
			return "True"
		}
		return "False"
	case time.Time:
		if v.Nanosecond() == 0 {
			return v.Format(time.DateTime)
		}
		return v.Format(time.DateTime + ".000000")
	default:
		return castSpelling(time.UTC)(t, value)
	}
}

func withFraction(whole, fraction string) string {
	if fraction == "" {
		return whole
	}
	return whole + "." + fraction
}

// javaDateTime is LocalDateTime.toString.
func javaDateTime(at time.Time) string {
	layout := "2006-01-02T15:04"
	switch nanos := at.Nanosecond(); {
	case nanos%1e3 != 0:
		layout += ":05.000000000"
	case nanos%1e6 != 0:
		layout += ":05.000000"
	case nanos != 0:
		layout += ":05.000"
	case at.Second() != 0:
		layout += ":05"
	}
	if at.Year() > 9999 {
		layout = "+" + layout
	}
	return at.Format(layout)
}

// javaFloat is Float.toString or Double.toString.
func javaFloat(v float64, bits int) string {
	withPoint := func(digits string) string {
		if strings.Contains(digits, ".") {
			return digits
		}
		return digits + ".0"
	}
	switch size := math.Abs(v); {
	case math.IsNaN(v):
		return "NaN"
	case math.IsInf(v, 1):
		return "Infinity"
	case math.IsInf(v, -1):
		return "-Infinity"
	case size == 0 || size >= 1e-3 && size < 1e7:
		return withPoint(strconv.FormatFloat(v, 'f', -1, bits))
	}
	digits, exponent, _ := strings.Cut(strconv.FormatFloat(v, 'e', -1, bits), "e")
	power, _ := strconv.Atoi(exponent)
	return withPoint(digits) + "E" + strconv.Itoa(power)
}

// IsBlank follows Java's Character.isWhitespace, which leaves out the spaces
// that do not break.
func IsBlank(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool {
		isControlSpace := r >= '\t' && r <= '\r' || r >= 0x1c && r <= 0x1f
		return !isControlSpace && (!unicode.Is(unicode.Z, r) || r == 0xa0 || r == 0x2007 || r == 0x202f)
	})
}
