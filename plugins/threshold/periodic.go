package threshold

import (
	"time"

	"maintd/abi"
)

// periodic are the jobs that go by the clock, as nothing cheaper than the job tells
// whether it is needed. Tags and partitions go before expiry, which frees their files.
var periodic = []struct {
	job, interval string
	priority      float64
}{
	{"tags", "10m", 0.3},
	{"expire-partitions", "1h", 0.2},
	{"expire", "15m", 0.1},
	{"repair", "1h", 0.1},
	{"orphans", "24h", 0.01},
	{"check", "24h", 0.001},
}

func intervalOption(job string) string { return job + "-interval" }

func intervalOptions() (options []abi.Option) {
	for _, p := range periodic {
		options = append(options, abi.Option{
			Name: intervalOption(p.job), Type: abi.DurationOption, Default: p.interval, Help: "Between two runs of " + p.job + " on a table.",
		})
	}
	return options
}

func (p *policy) byTheClock(job string) (abi.DueJob, bool) {
	// A job that this policy has never heard of is still one that a rule has named.
	interval, priority := (24 * time.Hour).Milliseconds(), 0.001
	for _, known := range periodic {
		if known.job == job {
			interval, priority = p.intervalsMs[job], known.priority
		}
	}
	for _, past := range p.req.RecentJobs {
		succeeded := past.Outcome == "done" || past.Outcome == "nothing_to_do"
		if past.Job == job && succeeded && !p.passed(past.FinishedMs+interval) {
			return because("it has run within %s", span(interval)), false
		}
	}
	answer := because("it has not run within %s", span(interval))
	answer.Priority = priority
	return answer, true
}
