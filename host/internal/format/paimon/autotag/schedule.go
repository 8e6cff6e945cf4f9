// Package autotag decides which snapshots get Paimon's automatic tags, and their names.
package autotag

import (
	"strings"
	"time"

	"maintd/host/internal/base/javatime"
)

// Schedule is a table's periods. Each tag is named after the start of one that has ended.
type Schedule struct {
	ByWatermark bool // or else by the time of the commit
	Zone        *time.Location
	Period      time.Duration
	Delay       time.Duration
	// Layout spells a name, for time.Format.
	Layout string
	// Complete gives every period a tag, one for each snapshot, after a gap.
	Complete bool
}

// PeriodOf returns the start of the period that a tag is named after, if it is an automatic one.
func (s *Schedule) PeriodOf(name string) (time.Time, bool) {
	if isDaily := !strings.Contains(s.Layout, "15"); isDaily {
		name, _, _ = strings.Cut(name, " ")
	}
	start, err := time.Parse(s.Layout, name)
	return start, err == nil && start.Format(s.Layout) == name
}

// Cursor goes through a branch's snapshots in order.
type Cursor struct {
	schedule *Schedule
	// tagged is the latest period that has a tag, if started.
	tagged  time.Time
	started bool
}

// After starts behind the newest automatic tag, whose name is empty if there is none.
func (s *Schedule) After(newest string) *Cursor {
	tagged, started := s.PeriodOf(newest)
	return &Cursor{s, tagged, started}
}

// Advance returns the name of the tag that the next snapshot gets, if it gets one.
func (c *Cursor) Advance(timeMillis int64, watermark *int64) (string, bool) {
	// Beyond any year that a name can spell, and far from overflow. The last
	// watermark of a bounded stream is the largest number there is.
	const farMillis = 1 << 50
	s := c.schedule
	if s.ByWatermark {
		if watermark == nil || *watermark < -farMillis {
			return "", false
		}
		timeMillis = *watermark
	}
	wall := javatime.Wall(time.UnixMilli(min(timeMillis, farMillis)), s.Zone)
	period := c.tagged.Add(s.Period)
	if c.started && wall.Add(-s.Delay).Before(period.Add(s.Period)) {
		return "", false
	}
	if !c.started || !s.Complete {
		length := s.Period.Milliseconds()
		period = time.UnixMilli(wall.UnixMilli()/length*length - length).UTC()
	}
	if period.Year() < 0 || period.Year() > 9999 {
		return "", false
	}
	c.tagged, c.started = period, true
	return period.Format(s.Layout), true
}
