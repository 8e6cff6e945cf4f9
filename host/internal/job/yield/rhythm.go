package yield

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"maintd/host/internal/base/text"
	"maintd/host/internal/table"
)

const (
	// streamingRun plain appends in a row count as streaming, whoever writes them.
	streamingRun = 20
	// longestLoad is the most appends that are taken for the first step of a batch job.
	longestLoad = 60
	// An append trails a change if it follows within this fraction of quiet-for.
	trailingShare = 15
)

// These are multiples of quiet-for.
const (
	// longestGap is the longest pause within one spell of writing. A job that came just after
	// quiet-for would otherwise meet our commit every time.
	longestGap = 2
	// regularAfter is how long a spell lasts before its gaps are used. Most batch jobs have ended by then.
	regularAfter = 2
	// overdueAfter is how long a job is due before it starts outside the gaps.
	overdueAfter = 4
)

func isBatch(c table.Commit) bool { return c.Kind == table.BatchAppend || c.Kind == table.BatchChange }

func isChange(c table.Commit) bool { return c.Kind == table.BatchChange }

func timeOf(c table.Commit) time.Time { return time.UnixMilli(c.TimeMs - c.AheadMs) }

// waitForWriters returns nil if no batch job is likely to be running. The batch commits are newest first.
func waitForWriters(commits []table.Commit, quietFor time.Duration, now time.Time) *Wait {
	spell := lastSpell(commits, longestGap*quietFor)
	if len(spell) == 0 {
		return nil
	}
	last := timeOf(spell[0])
	lasted := last.Sub(timeOf(spell[len(spell)-1]))
	quiet := last.Add(quietFor)
	gap, isRegular := usualGap(spell, regularAfter*quietFor)
	if !isRegular || lasted < regularAfter*quietFor {
		if !now.Before(quiet) {
			return nil
		}
		return &Wait{Until: quiet, Reason: fmt.Sprintf("a batch job may be writing, and a commit could make it fail; "+
			"waiting until the table has been quiet for %s, at %s", text.Duration(quietFor), quiet.UTC().Format(time.RFC3339))}
	}

	// The table is quiet only once the next job has failed to come.
	quiet = last.Add(min(max(quietFor, gap.length+gap.length/4), longestGap*quietFor))
	wait := &Wait{
		Until: quiet, patience: overdueAfter * quietFor,
		Reason: "batch jobs keep changing the table, and a commit could make one fail; waiting for the gap after the next",
	}
	opens, closes := last.Add(gap.after), last.Add(gap.length/2)
	switch {
	case !now.Before(quiet):
		return nil
	case !isChange(spell[0]):
		return wait
	case now.Before(opens):
		wait.Until = opens
	case now.Before(closes):
		return nil
	}
	return wait
}

// batchCommits are the commits that a change may follow.
func batchCommits(history []table.Commit) []table.Commit {
	// Appends that a stream of upserts has followed were the table's first load, or are the stream's own.
	upsert := slices.IndexFunc(history, func(c table.Commit) bool { return c.IsUpsert })
	if upsert >= 0 && !slices.ContainsFunc(history, isChange) {
		history = history[:upsert]
	}
	commits := slices.DeleteFunc(slices.Clone(history), func(c table.Commit) bool { return !isBatch(c) })
	if appendsAreStreamed(commits) {
		return slices.DeleteFunc(commits, func(c table.Commit) bool { return !isChange(c) })
	}
	return commits
}

// withTrailingAppendsAsChanges makes one change of a change and the append that follows it closely.
func withTrailingAppendsAsChanges(commits []table.Commit, within time.Duration) (joined []table.Commit) {
	for i := 0; i < len(commits); i++ {
		commit := commits[i]
		if i+1 < len(commits) && !isChange(commit) && isChange(commits[i+1]) && timeOf(commit).Sub(timeOf(commits[i+1])) <= within {
			commit.Kind = table.BatchChange
			i++
		}
		joined = append(joined, commit)
	}
	return joined
}

// appendsAreStreamed reports whether a run of appends is too long for the first step of a batch job.
func appendsAreStreamed(commits []table.Commit) bool {
	runs := []int{0}
	for _, commit := range commits {
		if isChange(commit) {
			runs = append(runs, 0)
		} else {
			runs[len(runs)-1]++
		}
	}
	longestBeforeAChange := slices.Max(append(runs[1:], 0))
	return longestBeforeAChange > longestLoad || runs[0] >= max(streamingRun, 2*longestBeforeAChange)
}

// lastSpell is the newest commits that have no long pause between them.
func lastSpell(commits []table.Commit, longestPause time.Duration) []table.Commit {
	for i := 1; i < len(commits); i++ {
		if timeOf(commits[i-1]).Sub(timeOf(commits[i])) > longestPause {
			return commits[:i]
		}
	}
	return commits
}

// gap is the pause between one batch job's last change and the next job's first commit.
type gap struct {
	// after is how long the table must be still to show that a change was its job's last.
	after  time.Duration
	length time.Duration
}

// usualGap measures the pauses that followed the changes of a recent period, and at least two.
func usualGap(spell []table.Commit, period time.Duration) (usual gap, isKnown bool) {
	var pauses []time.Duration
	for i := 1; i < len(spell); i++ {
		if len(pauses) >= 2 && timeOf(spell[0]).Sub(timeOf(spell[i])) > period {
			break
		}
		if isChange(spell[i]) {
			pauses = append(pauses, timeOf(spell[i-1]).Sub(timeOf(spell[i])))
		}
	}
	if len(pauses) == 0 {
		return usual, false
	}
	// The short pauses lie between the statements of one job.
	longest := slices.Max(pauses)
	for _, pause := range pauses {
		if pause < longest/4 {
			usual.after = max(usual.after, pause+pause/2)
		} else {
			usual.length = min(cmp.Or(usual.length, pause), pause)
		}
	}
	usual.after = min(usual.after, usual.length/3)
	return usual, true
}
