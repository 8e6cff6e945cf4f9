// Package javatime reads times and time zones as Java does.
//
// A wall time, which belongs to no zone, is a time.Time in UTC.
package javatime

import (
	"fmt"
	"regexp"
	"strconv"
	"time"
	_ "time/tzdata" // a container may have no zone files
)

// The furthest that any clock on Earth is from UTC.
const (
	MostBehind = 12 * time.Hour
	MostAhead  = 14 * time.Hour
)

var offsetZone = regexp.MustCompile(`^(?:UTC|GMT|UT)?([+-])(?:(\d)|(\d\d)(?::?([0-5]\d)(?::?([0-5]\d))?)?)$`)

// ParseZone reads a zone's id, such as Asia/Shanghai, GMT-08:00 or +05:30.
func ParseZone(id string) (*time.Location, error) {
	if id == "Z" || id == "UT" {
		return time.UTC, nil
	}
	if m := offsetZone.FindStringSubmatch(id); m != nil {
		seconds := wholeNumber(m[2]+m[3])*3600 + wholeNumber(m[4])*60 + wholeNumber(m[5])
		if seconds <= 18*3600 {
			if m[1] == "-" {
				seconds = -seconds
			}
			return time.FixedZone(id, seconds), nil
		}
	} else if zone, err := time.LoadLocation(id); err == nil && id != "" && id != "Local" {
		return zone, nil
	}
	return nil, fmt.Errorf("%q is not a time zone; write one such as UTC, Asia/Shanghai or GMT-08:00", id)
}

// wholeNumber reads digits that a regular expression has matched; none are zero.
func wholeNumber(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

// Wall returns what a zone's clocks show at an instant.
func Wall(instant time.Time, zone *time.Location) time.Time {
	_, offset := instant.In(zone).Zone()
	return instant.UTC().Add(time.Duration(offset) * time.Second)
}
