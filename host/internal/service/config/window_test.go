package config

import (
	"testing"
	"time"
)

func TestAWindowIncludesItsStartAndFollowsItsZone(t *testing.T) {
	for _, c := range []struct {
		window, at string
		open       bool
	}{
		{"09:00-17:00", "2026-01-01T09:00:00Z", true},
		{"09:00-17:00", "2026-01-01T17:00:00Z", false},
		{"9:00 – 17:00", "2026-01-01T10:00:00+05:00", false},
		{"22:00-06:00", "2026-01-01T05:59:59Z", true},
		{"22:00-06:00", "2026-01-01T21:59:59Z", false},
		{"22:00-00:00", "2026-01-01T00:00:00Z", false},
		{"00:00-24:00", "2026-01-01T23:59:59Z", true},
		{"22:00-06:00 Europe/Berlin", "2026-01-01T20:30:00Z", false},
		{"22:00-06:00 Europe/Berlin", "2026-07-01T20:30:00Z", true},
	} {
		window, err := parseWindow(c.window)
		at, _ := time.Parse(time.RFC3339, c.at)
		if err != nil || window.Open(at) != c.open {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestAWindowThatIsNoPartOfADayIsRefused(t *testing.T) {
	for _, text := range []string{"", "night", "22-06", "10:00-10:00", "24:00-06:00", "22:00-24:01", "22:60-23:00", "22:00-06:00 Mars", "10:00-11:00 pm"} {
		if _, err := parseWindow(text); err == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}
