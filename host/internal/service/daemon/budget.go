package daemon

import (
	"cmp"
	"slices"
	"time"
)

// firstRoundPatience is how long bytes_per_hour stays unspent while a catalog has not been looked at in full.
const firstRoundPatience = 10 * time.Minute

// mayReadData keeps a limited budget from going to whichever table a round happens to look at first.
// It waits only so long, as a catalog may hang.
func (d *Daemon) mayReadData(now time.Time) bool {
	for _, status := range d.catalogs {
		if now.Before(status.surveyUntil) {
			return false
		}
	}
	return true
}

// bytesLeft is what limits.bytes_per_hour still allows. A job that has no plan
// yet counts with all that it may take.
func (d *Daemon) bytesLeft(now time.Time) (left int64, limited bool) {
	left = d.current.Config.Limits.BytesPerHour
	if left == 0 {
		return 0, false
	}
	left -= d.spending.asOf(now)
	for _, r := range d.busy {
		left -= cmp.Or(r.BytesTotal, r.request.MaxBytes)
	}
	return left, true
}

// spent is the input that one job read.
type spent struct {
	at    time.Time
	bytes int64
}

// spending is the input of the jobs of the last hour.
type spending struct {
	jobs  []spent // oldest first
	total int64
}

func (s *spending) add(job spent) {
	s.asOf(job.at)
	if job.bytes > 0 {
		i, _ := slices.BinarySearchFunc(s.jobs, job.at, func(other spent, at time.Time) int { return other.at.Compare(at) })
		s.jobs = slices.Insert(s.jobs, i, job)
		s.total += job.bytes
	}
}

// asOf drops what is an hour old, and returns the sum of the rest.
func (s *spending) asOf(now time.Time) int64 {
	for len(s.jobs) > 0 && now.Sub(s.jobs[0].at) >= time.Hour {
		s.jobs, s.total = s.jobs[1:], s.total-s.jobs[0].bytes
	}
	return s.total
}
