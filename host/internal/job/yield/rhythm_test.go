package yield

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/table"
)

const quietFor = 15 * time.Minute

// step is a commit, so long after the one before it.
type step struct {
	after time.Duration
	kind  table.CommitKind
}

func appendAfter(d time.Duration) []step { return []step{{d, table.BatchAppend}} }
func changeAfter(d time.Duration) []step { return []step{{d, table.BatchChange}} }

// script is a table whose commits appear as their times come.
type script struct {
	commits []table.Commit // oldest first
	pending []table.PendingBranch
}

func newScript(steps ...[]step) *script {
	s, at := &script{}, time.Now()
	for i, step := range slices.Concat(steps...) {
		at = at.Add(step.after)
		s.commits = append(s.commits, table.Commit{ID: int64(i + 1), TimeMs: at.UnixMilli(), Kind: step.kind})
	}
	return s
}

func (s *script) Activity(_ context.Context, query table.ActivityQuery) (activity table.Activity, _ error) {
	for _, commit := range slices.Backward(s.commits) {
		isNew := query.Known == nil || commit.ID > query.Known.ID
		if isNew && commit.TimeMs <= time.Now().UnixMilli() && len(activity.Commits) < table.MaxCommits {
			activity.Commits = append(activity.Commits, commit)
		}
	}
	for _, pending := range s.pending {
		if pending.Since.After(query.BranchesSince) {
			activity.Pending = append(activity.Pending, pending)
		}
	}
	return activity, nil
}

// play asks every second until the last commit. It returns the moments at which a job could commit,
// and fails the test if a change, which takes so long, is running at one of them.
func play(t *testing.T, s *script, changeTakes time.Duration) (open []time.Duration) {
	t.Helper()
	terms, start := Terms{QuietFor: quietFor}, time.Now()
	time.Sleep(time.Until(timeOf(s.commits[0])) + time.Millisecond)
	for ; time.Now().Before(timeOf(s.commits[len(s.commits)-1])); time.Sleep(time.Second) {
		if wait, _ := terms.Check(t.Context(), s, ""); wait != nil {
			continue
		}
		open = append(open, time.Since(start))
		for _, commit := range s.commits {
			if left := time.Until(timeOf(commit)); isChange(commit) && left > 0 && left < changeTakes {
				t.Fatalf("a commit is allowed after %s, while change %d is running", time.Since(start), commit.ID)
			}
		}
	}
	return open
}

func TestNoChangeMeetsACommitOfOurs(t *testing.T) {
	const s, m = time.Second, time.Minute
	for name, c := range map[string]struct {
		cycle  []step
		cycles int
		// firstBy is by when there must have been a moment to commit.
		firstBy time.Duration
	}{
		"a load and a MERGE every hour":       {slices.Concat(appendAfter(59*m), changeAfter(m)), 4, 76 * m},
		"a load and a MERGE every 5 minutes":  {slices.Concat(appendAfter(4*m), changeAfter(m)), 20, 41 * m},
		"six loads and a MERGE, back to back": {slices.Concat(slices.Repeat(appendAfter(5*s), 6), changeAfter(m)), 60, 35 * m},
		"a MERGE every 3 minutes":             {changeAfter(3 * m), 40, 34 * m},
		"three MERGEs every 10 minutes":       {slices.Concat(changeAfter(8*m), changeAfter(m), changeAfter(m)), 10, 45 * m},
		"a MERGE every hour among appends":    {slices.Concat(slices.Repeat(appendAfter(6*m), 9), changeAfter(6*m)), 5, 121 * m},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				open := play(t, newScript(slices.Repeat(c.cycle, c.cycles)), 50*s)
				if len(open) == 0 || open[0] > c.firstBy {
					t.Errorf("the first moments to commit are %v, want one within %s", open[:min(3, len(open))], c.firstBy)
				}
			})
		})
	}
}

func TestAJobThatComesJustAfterQuietForIsAvoidedOnceItIsKnown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScript(slices.Repeat(changeAfter(16*time.Minute), 8))
		time.Sleep(48 * time.Minute)
		if open := play(t, s, 2*time.Minute); len(open) == 0 {
			t.Error("there is never a moment to commit")
		}
	})
}

func TestStreamsAreCompactedAtOnce(t *testing.T) {
	streamed := []step{{time.Second, table.Streamed}}
	for name, c := range map[string]struct {
		steps []step
		waits bool
	}{
		"a new table":                        {appendAfter(0), true},
		"one checkpoint":                     {streamed, false},
		"19 plain appends":                   {slices.Repeat(appendAfter(time.Second), 19), true},
		"20 plain appends":                   {slices.Repeat(appendAfter(time.Second), 20), false},
		"a stream and a recent DELETE":       {slices.Concat(changeAfter(0), slices.Repeat(streamed, 50)), true},
		"a stream and an old DELETE":         {slices.Concat(changeAfter(0), []step{{time.Hour, table.Streamed}}), false},
		"a load as long as one before MERGE": {slices.Concat(slices.Repeat(appendAfter(0), 30), changeAfter(0), appendAfter(time.Hour), slices.Repeat(appendAfter(0), 29)), true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newScript(c.steps)
				time.Sleep(time.Until(timeOf(s.commits[len(s.commits)-1])))
				if wait, _ := (&Terms{QuietFor: quietFor}).Check(t.Context(), s, ""); (wait != nil) != c.waits {
					t.Errorf("got the wait %+v; want one: %t", wait, c.waits)
				}
			})
		})
	}
}

func TestFinishedWorkWaitsForItsTurnButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		terms, start := Terms{QuietFor: quietFor}, time.Now()
		err := terms.AwaitTurn(t.Context(), newScript(appendAfter(0), changeAfter(time.Minute)), "")
		if waited := time.Since(start).Truncate(time.Minute); err != nil || waited != quietFor+time.Minute {
			t.Errorf("it waited for %s and got %v; want 16m and no error", waited, err)
		}
		terms = Terms{QuietFor: quietFor}
		err = terms.AwaitTurn(t.Context(), newScript(appendAfter(0), slices.Repeat(appendAfter(10*time.Minute), 10)), "")
		if fault.ClassOf(err) != fault.Conflict {
			t.Errorf("got %v, want a conflict", err)
		}
	})
}

func TestABranchIsWaitedForOnlySoLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		terms := Terms{BranchWait: time.Hour}
		s := &script{pending: []table.PendingBranch{{Name: `branch "audit"`, Since: time.Now()}}}
		if err := terms.AwaitTurn(t.Context(), s, ""); err == nil || !strings.Contains(err.Error(), `branch "audit" can still be fast-forwarded`) {
			t.Errorf("got %v, want it to give way to the branch", err)
		}
		time.Sleep(time.Hour)
		if err := terms.AwaitTurn(t.Context(), s, ""); err != nil {
			t.Errorf("after branch-wait: %v", err)
		}
	})
}

func TestAnOverwriteThatEndsWithAnAppendLeavesAGapToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const period = 5 * time.Minute
		terms, start := Terms{QuietFor: quietFor}, time.Now()
		s := newScript(slices.Repeat(slices.Concat(changeAfter(period), appendAfter(0)), 40))
		time.Sleep(time.Hour + 3*time.Minute)
		err := terms.AwaitTurn(t.Context(), s, "")
		if intoThePause := time.Since(start) % period; err != nil || intoThePause > period/2 {
			t.Errorf("got %v, %s into a pause; want a turn in its first half", err, intoThePause)
		}
	})
}

// ahead is a table whose one commit bears a time that has not come yet.
type ahead struct{ commit table.Commit }

func (a ahead) Activity(_ context.Context, query table.ActivityQuery) (table.Activity, error) {
	if query.Known != nil && query.Known.TimeMs == a.commit.TimeMs {
		return table.Activity{}, nil
	}
	return table.Activity{Commits: []table.Commit{a.commit}}, nil
}

func TestAWritersFastClockDoesNotLengthenTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		terms, start := Terms{QuietFor: quietFor}, time.Now()
		err := terms.AwaitTurn(t.Context(), ahead{table.Commit{ID: 1, TimeMs: start.Add(8 * time.Hour).UnixMilli(), Kind: table.BatchAppend}}, "")
		if waited := time.Since(start); err != nil || waited != quietFor {
			t.Errorf("it waited for %s and got %v; want %s and no error", waited, err, quietFor)
		}
	})
}

func TestUpsertsEndTheWaitAfterAFirstLoad(t *testing.T) {
	now := time.Now()
	load := table.Commit{TimeMs: now.UnixMilli(), Kind: table.BatchAppend}
	merge := table.Commit{TimeMs: now.UnixMilli(), Kind: table.BatchChange}
	upsert := table.Commit{TimeMs: now.UnixMilli(), Kind: table.Streamed, IsUpsert: true}
	for name, c := range map[string]struct {
		newestFirst []table.Commit
		waits       bool
	}{
		"after a load":             {[]table.Commit{upsert, load, load}, false},
		"before a load":            {[]table.Commit{load, upsert, load}, true},
		"after a load and a MERGE": {[]table.Commit{upsert, merge, load}, true},
	} {
		if wait := waitForWriters(batchCommits(c.newestFirst), quietFor, now); (wait != nil) != c.waits {
			t.Errorf("an upsert %s: got the wait %+v, want one: %v", name, wait, c.waits)
		}
	}
}
