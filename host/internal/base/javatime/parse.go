package javatime

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

var defaultForm = regexp.MustCompile(`^(\d{1,9})-(\d\d?)-(\d\d?)(?: (\d\d?):(\d\d?):(\d\d?)(?:\.(\d{1,9}))?)?$`)

// ParseDefault reads a partition's wall time as Paimon does without a formatter: a date
// with or without a time, in which a field that is too large carries over.
func ParseDefault(text string) (time.Time, bool) {
	m := defaultForm.FindStringSubmatch(text)
	if m == nil {
		return time.Time{}, false
	}
	n := func(i int) int { return wholeNumber(m[i]) }
	return time.Date(n(1), time.Month(n(2)), n(3), n(4), n(5), n(6), wholeNumber((m[7] + "000000000")[:maxDigits]), time.UTC), true
}

// fields are the values that have been read so far.
type fields struct {
	value [fieldCount]int
	has   [fieldCount]bool
}

// set fails if the field has another value already.
func (f *fields) set(which field, value int) bool {
	agrees := !f.has[which] || f.value[which] == value
	f.value[which], f.has[which] = value, true
	return agrees
}

// Parse reads a wall time, which is midnight if the text has only a date. Unlike
// Java it takes no number with a sign.
func (p *Pattern) Parse(text string) (time.Time, bool) {
	var found fields
	if rest, ok := found.read(p.parts, text); !ok || rest != "" {
		return time.Time{}, false
	}
	date, isDate := found.date()
	clock, isClock := found.clock()
	return date.Add(clock), isDate && isClock
}

func (f *fields) read(parts []part, text string) (rest string, ok bool) {
	for _, p := range parts {
		switch {
		case p.section != nil:
			tried := *f
			if after, matches := tried.read(p.section, text); matches {
				*f, text = tried, after
			}
			continue
		case p.monthName:
			text, ok = f.readMonthName(text)
		case p.field != noField:
			text, ok = f.readNumber(p, text)
		default:
			text, ok = strings.CutPrefix(text, p.literal)
		}
		if !ok {
			return "", false
		}
	}
	return text, true
}

func (f *fields) readMonthName(text string) (string, bool) {
	for m := time.January; m <= time.December; m++ {
		if rest, ok := strings.CutPrefix(text, m.String()[:3]); ok {
			return rest, f.set(month, int(m))
		}
	}
	return "", false
}

func (f *fields) readNumber(p part, text string) (string, bool) {
	digits := len(text) - len(strings.TrimLeft(text, "0123456789"))
	width := max(p.minWidth, min(digits-p.reserved, p.maxWidth))
	// A year of four letters or more needs a plus sign to be any wider.
	if width > digits || p.minWidth >= 4 && width > p.minWidth {
		return "", false
	}
	n, err := strconv.Atoi(text[:width])
	return text[width:], err == nil && n < 1e9 && f.set(p.field, p.add+n*p.scale)
}

func (f *fields) date() (time.Time, bool) {
	if f.has[yearOfEra] && (f.value[yearOfEra] < 1 || !f.set(year, f.value[yearOfEra])) || !f.has[year] {
		return time.Time{}, false
	}
	y, m, d := f.value[year], time.Month(f.value[month]), f.value[dayOfMonth]
	if f.has[month] && f.has[dayOfMonth] {
		// Java takes the 31st of a shorter month for its last day.
		last := time.Date(y, m+1, 0, 0, 0, 0, 0, time.UTC).Day()
		date := time.Date(y, m, min(d, last), 0, 0, 0, 0, time.UTC)
		return date, 1 <= m && m <= 12 && 1 <= d && d <= 31 && f.set(dayOfYear, date.YearDay())
	}
	date := time.Date(y, time.January, f.value[dayOfYear], 0, 0, 0, 0, time.UTC)
	return date, date.Year() == y && f.set(month, int(date.Month())) && f.set(dayOfMonth, date.Day())
}

func (f *fields) clock() (time.Duration, bool) {
	if !f.has[hour] || !f.has[minute] && f.has[second] || !f.has[second] && f.has[nanosecond] {
		return 0, true // with a gap in it, Java ignores the time of day
	}
	h, m, s := f.value[hour], f.value[minute], f.value[second]
	if h > 24 || m > 59 || s > 59 {
		return 0, false
	}
	clock := time.Duration(h*3600+m*60+s)*time.Second + time.Duration(f.value[nanosecond])
	return clock, clock <= 24*time.Hour
}
