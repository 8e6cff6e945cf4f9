package cast

import (
	"math"
	"time"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

const (
	secondsPerDay   = 24 * 60 * 60
	millisPerSecond = 1000
	millisPerMinute = 60 * millisPerSecond
	millisPerHour   = 60 * millisPerMinute
	millisPerDay    = 24 * millisPerHour
	nanosPerMilli   = 1_000_000
	nanoDigits      = 9

	// Java's arithmetic gives no calendar date for days outside these.
	firstPrintableDay = -2472632
	lastPrintableDay  = math.MaxInt32 + firstPrintableDay
)

// floorDivide returns a remainder that is not negative.
func floorDivide(n, divisor int64) (quotient, remainder int64) {
	quotient, remainder = n/divisor, n%divisor
	if remainder < 0 {
		return quotient - 1, remainder + divisor
	}
	return quotient, remainder
}

// hasCalendarDate reports whether Java can count an instant's days, which it does in an int.
func hasCalendarDate(seconds int64) bool {
	days := seconds / secondsPerDay
	return days > math.MinInt32 && days <= math.MaxInt32
}

// truncateNanos keeps so many digits after the second.
func truncateNanos(nanos int64, precision int) int64 {
	return nanos - nanos%powersOfTen[nanoDigits-precision].Int64()
}

func appendInstant(dst []byte, seconds, nanos int64, to side) ([]byte, error) {
	dst, fits := to.leaf.AppendInstant(dst, seconds, nanos)
	if !fits {
		return dst, errOutOfRange
	}
	return dst, nil
}

// appendTicks stores a timestamp that is given in fractions of a second.
func appendTicks(dst []byte, ticks, perSecond int64, to side) ([]byte, error) {
	seconds, rest := floorDivide(ticks, perSecond)
	return appendInstant(dst, seconds, rest*(int64(time.Second)/perSecond), to)
}

// countToTimestamp counts from 1970: an integer in seconds, a date in days and a time in
// milliseconds. Those are kept whatever the timestamp's precision.
func countToTimestamp(from, to side) convert {
	unit := int64(millisPerSecond)
	switch from.Kind {
	case schema.Date:
		unit = millisPerDay
	case schema.Time:
		unit = 1
	}
	return func(dst, value []byte) ([]byte, error) {
		return appendTicks(dst, column.Int(value)*unit, millisPerSecond, to) // which overflows as in Java
	}
}

// timeToInstant goes into the JVM's time zone and back in Java. That changes nothing on the first
// day of 1970, on which no zone put its clocks back.
func timeToInstant(from, to side) convert {
	toTimestamp := countToTimestamp(from, to)
	return func(dst, value []byte) ([]byte, error) {
		if millis := column.Int(value); millis < 0 || millis >= millisPerDay {
			return dst, errOutOfRange
		}
		return toTimestamp(dst, value)
	}
}

func timestampToCount(from, to side) convert {
	return func(dst, value []byte) ([]byte, error) {
		seconds, nanos := from.leaf.Instant(value)
		days, ofDay := floorDivide(seconds, secondsPerDay)
		switch {
		case to.Kind == schema.Date:
			return appendWrapped(dst, days, to.Kind), nil
		case to.Kind == schema.Time: // with its milliseconds, whatever the precision
			return appendWrapped(dst, ofDay*millisPerSecond+nanos/nanosPerMilli, to.Kind), nil
		case from.Kind == schema.TimestampTZ && !hasCalendarDate(seconds):
			return dst, errOutOfRange
		default:
			return appendWrapped(dst, seconds, to.Kind), nil
		}
	}
}

func timestampToTimestamp(from, to side) convert {
	return func(dst, value []byte) ([]byte, error) {
		seconds, nanos := from.leaf.Instant(value)
		if to.Precision < from.Precision {
			nanos = truncateNanos(nanos, to.Precision)
		}
		return appendInstant(dst, seconds, nanos, to)
	}
}

// appendDigits writes the last digits of n. Those of a negative year come out as the
// characters before '0', as in Java.
func appendDigits(dst []byte, n int64, count int) []byte {
	for place := count - 1; place >= 0; place-- {
		dst = append(dst, byte('0'+n/powersOfTen[place].Int64()%10))
	}
	return dst
}

func appendCalendarDate(dst []byte, days int64) []byte {
	year, month, day := time.Unix(days*secondsPerDay, 0).UTC().Date()
	dst = append(appendDigits(dst, int64(year), 4), '-')
	dst = append(appendDigits(dst, int64(month), 2), '-')
	return appendDigits(dst, int64(day), 2)
}

func appendClock(dst []byte, seconds int64) []byte {
	dst = append(appendDigits(dst, seconds/3600, 2), ':')
	dst = append(appendDigits(dst, seconds/60%60, 2), ':')
	return appendDigits(dst, seconds%60, 2)
}

// appendFraction writes a point and some digits, less the final zeros beyond the fewest.
func appendFraction(dst []byte, fraction int64, digits, fewest int) []byte {
	for digits > fewest && fraction%10 == 0 {
		fraction, digits = fraction/10, digits-1
	}
	if digits == 0 {
		return dst
	}
	return appendDigits(append(dst, '.'), fraction, digits)
}

func appendDateText(dst []byte, days int64) ([]byte, error) {
	if days < firstPrintableDay || days > lastPrintableDay {
		return dst, errOutOfRange
	}
	return appendCalendarDate(dst, days), nil
}

// appendTimeText writes no more digits after the second than the precision has.
func appendTimeText(dst []byte, millis int64, precision int) []byte {
	if millis < 0 {
		_, millis = floorDivide(millis, millisPerDay)
	}
	dst = appendClock(dst, millis/millisPerSecond)
	if precision == 0 {
		return dst
	}
	point := len(dst)
	dst = appendFraction(dst, millis%millisPerSecond, 3, 1)
	return dst[:min(len(dst), point+1+precision)]
}

// appendTimestampText writes no fewer digits after the second than the precision has.
func appendTimestampText(dst []byte, seconds, nanos int64, precision int) ([]byte, error) {
	if !hasCalendarDate(seconds) {
		return dst, errOutOfRange
	}
	days, ofDay := floorDivide(seconds, secondsPerDay)
	dst = appendClock(append(appendCalendarDate(dst, days), ' '), ofDay)
	return appendFraction(dst, nanos, nanoDigits, precision), nil
}
