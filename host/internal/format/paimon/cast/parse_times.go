package cast

import (
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"maintd/host/internal/base/schema"
)

// isCount reports whether the text of a date or a time is the number that stores it.
func isCount(text string) bool {
	digits := strings.TrimPrefix(text, "-")
	return digits != "" && isDigits(digits)
}

func textToDateOrTime(_, to side) convert {
	parse := parseDate
	if to.Kind == schema.Time {
		parse = parseTime
	}
	return func(dst, value []byte) ([]byte, error) {
		text := string(value)
		if isCount(text) {
			n, err := parseInteger(text, 32)
			return appendWrapped(dst, n, to.Kind), err
		}
		n, isValid := parse(text)
		if !isValid {
			return dst, errUnparsable
		}
		return appendWrapped(dst, n, to.Kind), nil
	}
}

// parseFields reads up to len(fields) numbers between separators. Spaces may surround each.
func parseFields(text, separator string, fields ...*int64) bool {
	for i, part := range strings.SplitN(text, separator, len(fields)) {
		n, err := strconv.ParseUint(trim(part), 10, 31)
		if err != nil {
			return false
		}
		*fields[i] = int64(n)
	}
	return true
}

func daysInMonth(year, month int64) int64 {
	return int64(time.Date(int(year), time.Month(month)+1, 0, 0, 0, 0, 0, time.UTC).Day())
}

func daysSince1970(year, month, day int64) int64 {
	return time.Date(int(year), time.Month(month), int(day), 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay
}

// parseDate reads year[-month[-day]], and ignores whatever follows a space.
func parseDate(text string) (days int64, isValid bool) {
	if space := strings.IndexByte(text, ' '); space > 0 {
		text = text[:space]
	}
	var year, month, day int64 = 0, 1, 1
	if !parseFields(text, "-", &year, &month, &day) {
		return 0, false
	}
	isValid = year <= 9999 && month >= 1 && month <= 12 && day >= 1 && day <= daysInMonth(year, month)
	return daysSince1970(year, month, day), isValid
}

// parseTime reads hours[:minutes[:seconds[.fraction]]], and an offset such as +01:30. Java adds
// the offset to the time, and checks the range of no field.
func parseTime(text string) (millis int64, isValid bool) {
	direction := int64(-1)
	clock, offset, hasOffset := strings.Cut(text, "-")
	if !hasOffset {
		direction = 1
		clock, offset, hasOffset = strings.Cut(text, "+")
	}
	var hours, minutes, seconds, offsetHours, offsetMinutes int64
	if hasOffset && !parseFields(offset, ":", &offsetHours, &offsetMinutes) {
		return 0, false
	}
	clock, fraction, hasFraction := strings.Cut(clock, ".")
	needsSeconds := hasFraction || strings.Contains(offset, ":")
	if needsSeconds && strings.Count(clock, ":") < 2 || !parseFields(clock, ":", &hours, &minutes, &seconds) {
		return 0, false
	}
	millis, isValid = parseMillis(trim(fraction))
	hours, minutes = hours+direction*offsetHours, minutes+direction*offsetMinutes
	return hours*millisPerHour + minutes*millisPerMinute + seconds*millisPerSecond + millis, isValid
}

// parseMillis rounds by the fourth character. Among the first three, any but a digit counts as 0.
func parseMillis(fraction string) (millis int64, isASCII bool) {
	for i, weight := range []int64{100, 10, 1} {
		if i < len(fraction) && isDigits(fraction[i:i+1]) {
			millis += weight * int64(fraction[i]-'0')
		}
	}
	if len(fraction) > 3 && fraction[3] >= '5' {
		millis++
	}
	return millis, !strings.ContainsFunc(fraction, func(r rune) bool { return r >= utf8.RuneSelf })
}

func textToTimestamp(_, to side) convert {
	return func(dst, value []byte) ([]byte, error) {
		text := string(value)
		if isCount(text) {
			return appendCountedTimestamp(dst, text, to)
		}
		seconds, nanos, isValid := parseTimestamp(text)
		if !isValid {
			return dst, errUnparsable
		}
		return appendInstant(dst, seconds, truncateNanos(nanos, to.Precision), to)
	}
}

// appendCountedTimestamp takes a number in the unit of the precision, which must be a usual one.
func appendCountedTimestamp(dst []byte, text string, to side) ([]byte, error) {
	ticks, err := parseInteger(text, 64)
	switch {
	case err != nil:
		return dst, err
	case to.Precision%3 != 0:
		return dst, errUnparsable
	case to.Precision == 0:
		return appendTicks(dst, ticks*millisPerSecond, millisPerSecond, to) // which overflows as in Java
	default:
		return appendTicks(dst, ticks, powersOfTen[to.Precision].Int64(), to)
	}
}

// timestampPattern has the forms that Java's formatter is meant for. That also lets some text
// through by accident, such as "2026--", which is refused here.
var timestampPattern = regexp.MustCompile(
	`^(\d{4}|\+\d{5,6})-(\d\d?)-(\d\d?)(?:([ T])(\d\d?):(\d\d?)(?::(\d\d?)(?:\.(\d{0,9}))?)?)?$`)

func parseTimestamp(text string) (seconds, nanos int64, isValid bool) {
	match := timestampPattern.FindStringSubmatch(text)
	if match == nil || match[4] == " " && match[7] == "" { // only after a T may the seconds be left out
		return 0, 0, false
	}
	number := func(digits string) int64 {
		n, _ := strconv.ParseInt(digits, 10, 64) // 0 for a field that is left out
		return n
	}
	year, month, day := number(match[1]), number(match[2]), number(match[3])
	hour, minute, second := number(match[5]), number(match[6]), number(match[7])
	nanos = number(match[8]) * powersOfTen[nanoDigits-len(match[8])].Int64()

	isEndOfDay := hour == 24 && minute == 0 && second == 0 && nanos == 0
	isDate := year >= 1 && month >= 1 && month <= 12 && day >= 1 && day <= 31
	isClock := isEndOfDay || hour < 24 && minute < 60 && second < 60
	// February 30 is the last day of February.
	days := daysSince1970(year, month, min(day, daysInMonth(year, month)))
	return days*secondsPerDay + hour*3600 + minute*60 + second, nanos, isDate && isClock
}
