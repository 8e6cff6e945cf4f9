package daemon

import (
	"time"

	"maintd/host/internal/history"
)

// spending is the input of the jobs of the last hour.
type spending struct {
	jobs  []history.Spent // oldest first
	total int64
}

func (s *spending) add(job history.Spent) {
	if s.asOf(job.At); job.Bytes > 0 {
		s.jobs, s.total = append(s.jobs, job), s.total+job.Bytes
	}
}

// asOf drops what is an hour old, and returns the sum of the rest.
func (s *spending) asOf(now time.Time) int64 {
	for len(s.jobs) > 0 && now.Sub(s.jobs[0].At) >= time.Hour {
		s.jobs, s.total = s.jobs[1:], s.total-s.jobs[0].Bytes
	}
	return s.total
}
