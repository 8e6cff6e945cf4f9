package daemon

import (
	"slices"
	"time"
)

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
