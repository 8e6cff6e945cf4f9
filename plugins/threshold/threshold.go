// Package threshold is the default stats policy: a job is due when a table's
// figures pass thresholds. docs/threshold.md has the rules and the options.
package threshold

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"maintd/abi"
)

// The upkeep of metadata ranks like a compaction that saves one file for each 10
// and each 100 MiB.
const (
	manifestsPriority = 0.1
	analyzePriority   = 0.01
)

// Strategy returns the policy.
func Strategy() abi.Strategy {
	return abi.Strategy{
		Description: abi.Description{
			Name:    "threshold",
			Version: "1",
			Help:    "Compacts where that saves most files for the bytes rewritten, and keeps manifests few and statistics fresh.",
			Options: slices.Clone(declared),
		},
		Stats: decide,
	}
}

type policy struct {
	settings
	req   *abi.StatsRequest
	reply abi.StatsReply
}

func decide(req *abi.StatsRequest) (*abi.StatsReply, error) {
	s, err := readSettings(req)
	if err != nil {
		return nil, err
	}
	p := policy{settings: s, req: req}
	for _, job := range req.Jobs {
		var answer abi.DueJob
		var due bool
		switch job {
		case "compact":
			answer, due = p.compact(p.strictness(job))
		case "compact-manifests":
			answer, due = p.compactManifests(p.strictness(job))
		case "analyze":
			answer, due = p.analyze()
		default:
			answer, due = p.byTheClock(job)
		}
		answer.Job = job
		if due {
			p.reply.Due = append(p.reply.Due, answer)
		} else {
			p.reply.NotDue = append(p.reply.NotDue, abi.NotDueJob{Job: job, Reason: answer.Reason})
		}
	}
	return &p.reply, nil
}

// strictness multiplies a job's thresholds. Figures are coarser than a planner's
// view, so while a job keeps finding nothing to do, they double each time.
func (p *policy) strictness(job string) int64 {
	factor := int64(1)
	for _, past := range p.req.RecentJobs {
		if past.Job != job {
			continue
		}
		if past.Outcome != "nothing_to_do" || p.passed(past.FinishedMs+p.idleRetryMs) || factor >= 1<<20 {
			break
		}
		factor *= 2
	}
	return factor
}

// passed reports whether a time has come. If not, it asks to be woken then.
func (p *policy) passed(ms int64) bool {
	if ms > p.req.NowMs && (p.reply.WakeAtMs == 0 || ms < p.reply.WakeAtMs) {
		p.reply.WakeAtMs = ms
	}
	return ms <= p.req.NowMs
}

func (p *policy) compactManifests(strictness int64) (abi.DueJob, bool) {
	// A manifest of the usual target size holds some ten thousand files.
	const filesInSparseManifest = 1000
	manifests, limit := value(p.req.Manifests), p.maxManifests*strictness
	switch {
	case p.req.Manifests == nil:
		return because("the number of manifests is unknown"), false
	case manifests <= limit:
		return because("%d manifests, and the limit is %d", manifests, limit), false
	case value(p.req.Totals.Files)/manifests >= filesInSparseManifest:
		return because("the %d manifests are well filled", manifests), false
	}
	answer := because("%d manifests, and the limit is %d", manifests, limit)
	answer.Priority = manifestsPriority * float64(manifests) / float64(limit)
	return answer, true
}

func (p *policy) analyze() (abi.DueJob, bool) {
	answer, due := p.staleness()
	for _, past := range p.req.RecentJobs {
		if due && past.Job == "analyze" && past.Outcome == "nothing_to_do" && !p.passed(past.FinishedMs+p.idleRetryMs) {
			return because("a recent run had nothing to publish"), false
		}
	}
	answer.Priority = analyzePriority
	return answer, due
}

func (p *policy) staleness() (abi.DueJob, bool) {
	published := p.req.Statistics
	switch {
	case p.req.LastCommitMs == nil:
		return because("the table has no snapshot"), false
	case published == nil:
		return because("the table has no statistics"), true
	case published.SnapshotsBehind != nil && *published.SnapshotsBehind == 0:
		return because("the statistics are current"), false
	case !p.passed(published.PublishedMs + p.minStatisticsAgeMs):
		return because("the statistics are younger than %s", span(p.minStatisticsAgeMs)), false
	}
	changed := float64(value(published.RowsChanged)) / float64(max(1, value(p.req.Totals.Rows)))
	switch {
	case published.RowsChanged != nil && changed >= p.staleRowsRatio:
		return because("%.0f%% of the rows have changed since the statistics", 100*changed), true
	case p.passed(published.PublishedMs + p.maxStatisticsAgeMs):
		return because("the statistics are older than %s, and the table has changed", span(p.maxStatisticsAgeMs)), true
	}
	return because("too few rows are known to have changed since the statistics"), false
}

func because(format string, args ...any) abi.DueJob {
	return abi.DueJob{Reason: fmt.Sprintf(format, args...)}
}

// value takes an unknown figure as one that passes no threshold.
func value(figure *int64) int64 {
	if figure == nil {
		return 0
	}
	return *figure
}

// span prints a length of time without the zeros at its end: 1h, not 1h0m0s.
func span(ms int64) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace((time.Duration(ms) * time.Millisecond).String())
}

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

const mib = 1 << 20

// need is what compacting one partition would save and cost.
type need struct {
	saved, bytes int64
	why          string
}

// compact names the partitions that need it. Its priority is the files saved for
// each MiB rewritten.
func (p *policy) compact(strictness int64) (abi.DueJob, bool) {
	var answer abi.DueJob
	var total, largest need
	var waiting string
	for i, partition := range p.req.Partitions {
		n, due := p.needOf(partition.Figures, strictness)
		if !due {
			if n.why != "" {
				waiting = n.why
			}
			continue
		}
		answer.Partitions = append(answer.Partitions, i)
		total.saved, total.bytes = total.saved+n.saved, total.bytes+n.bytes
		if n.saved > largest.saved {
			largest = n
		}
	}
	switch {
	case len(answer.Partitions) > 1:
		answer.Reason = fmt.Sprintf("%d partitions need it; the neediest has %s", len(answer.Partitions), largest.why)
	case len(answer.Partitions) == 1:
		answer.Reason = largest.why
	case waiting != "":
		return abi.DueJob{Reason: waiting}, false
	case p.req.Totals.SortedRuns != nil:
		return because("no bucket has %d sorted runs", p.sortedRuns*strictness), false
	default:
		return because("no partition has %d small files, or many deletes", p.smallFiles*strictness), false
	}
	answer.Priority = float64(total.saved) / max(1, float64(total.bytes)/mib)
	return answer, true
}

func (p *policy) needOf(f abi.Figures, strictness int64) (need, bool) {
	small := p.smallOf(f)
	if f.SortedRuns != nil {
		// The newer runs are the small files, near enough.
		runs := *f.SortedRuns
		if runs < p.sortedRuns*strictness {
			return need{}, false
		}
		return need{max(runs, small.Files) - 1, small.Bytes, fmt.Sprintf("%d sorted runs in a bucket", runs)}, true
	}
	deleteFiles, deleted, rows := value(f.DeleteFiles), value(f.DeletedRows), value(f.Rows)
	switch {
	case deleteFiles >= p.deleteFiles*strictness:
		return need{deleteFiles + small.Files, value(f.Bytes), fmt.Sprintf("%d delete files", deleteFiles)}, true
	case deleted > 0 && float64(deleted) >= p.deleteRatio*float64(strictness)*float64(rows):
		return need{max(1, deleteFiles), value(f.Bytes), fmt.Sprintf("%d of %d rows deleted", deleted, rows)}, true
	}
	n := need{small.Files - 1 - small.Bytes/max(1, p.req.TargetFileSize), small.Bytes, fmt.Sprintf("%d small files", small.Files)}
	if small.Files < p.smallFiles*strictness || n.saved < 1 {
		return need{}, false
	}
	// A partition that is still being written would have its large file rewritten
	// for every few new ones.
	if n.bytes/n.saved > p.bytesPerFile && f.LastWriteMs != nil && !p.passed(*f.LastWriteMs+p.coldAfterMs) {
		return need{why: fmt.Sprintf("%s are not worth %d MiB of rewriting until more come, or the writing stops", n.why, n.bytes/mib)}, false
	}
	return n, true
}

// smallOf sums the bins whose files are small on average.
func (p *policy) smallOf(f abi.Figures) abi.SizeBin {
	var small abi.SizeBin
	for _, bin := range f.Histogram {
		if bin.Files > 0 && float64(bin.Bytes/bin.Files) < p.smallRatio*float64(p.req.TargetFileSize) {
			small.Files, small.Bytes = small.Files+bin.Files, small.Bytes+bin.Bytes
		}
	}
	return small
}
