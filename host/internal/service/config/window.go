package config

import (
	"fmt"
	"regexp"
	"strconv"
	"time"

	// The zones must be known in an image that holds only the binary.
	_ "time/tzdata"
)

var windowPattern = regexp.MustCompile(`^\s*(\d?\d):([0-5]\d)\s*[-–]\s*(\d?\d):([0-5]\d)\s*(\S*)\s*$`)

// Window is a part of every day. A nil window is always open.
type Window struct {
	from, to int // minutes since midnight
	zone     *time.Location
}

func parseWindow(s string) (*Window, error) {
	m := windowPattern.FindStringSubmatch(s)
	if m == nil {
		return nil, fmt.Errorf(`%q is not a time window; write one such as "22:00-06:00" or "22:00-06:00 Europe/Berlin"`, s)
	}
	minutes := func(hour, minute string) int {
		h, _ := strconv.Atoi(hour)
		m, _ := strconv.Atoi(minute)
		return 60*h + m
	}
	const day = 24 * 60
	w := &Window{from: minutes(m[1], m[2]), to: minutes(m[3], m[4])}
	if w.from >= day || w.to > day || w.from == w.to {
		return nil, fmt.Errorf(`%q is not a part of a day; the whole day is "00:00-24:00"`, s)
	}
	var err error
	if w.zone, err = time.LoadLocation(m[5]); err != nil {
		return nil, fmt.Errorf("%q is not a time zone; write one such as UTC or Europe/Berlin", m[5])
	}
	return w, nil
}

// Open reports whether a time lies within the window.
func (w *Window) Open(at time.Time) bool {
	if w == nil {
		return true
	}
	hour, minute, _ := at.In(w.zone).Clock()
	now := 60*hour + minute
	if w.from < w.to {
		return w.from <= now && now < w.to
	}
	return w.from <= now || now < w.to
}

func (w *Window) String() string {
	if w == nil {
		return "any time"
	}
	return fmt.Sprintf("%02d:%02d-%02d:%02d %s", w.from/60, w.from%60, w.to/60, w.to%60, w.zone)
}
