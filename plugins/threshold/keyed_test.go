package threshold

import (
	"slices"
	"testing"

	"maintd/abi"
)

const second = 1000

// keyedRequest is about a partition with a top level, and a level-0 file from each of some commits. These came
// a second apart, and the last one just now.
func keyedRequest(commits int64, tableOptions ...string) *abi.StatsRequest {
	pending := &abi.PendingWrites{SinceMs: now - (commits-1)*second, Commits: commits}
	req := request("compact", abi.Figures{
		SortedRuns: new(1 + commits), Bytes: new(int64(1000 * mib)), LastWriteMs: new(int64(now)),
		Level0: pending, BelowTop: pending,
		Unmerged: &abi.UnmergedBuckets{LeastBytes: 1000 * mib, MostBytesBelowTop: mib, LastFullMs: now - hour},
	})
	req.Totals.SortedRuns = new(1 + commits)
	req.Writers = &abi.Writers{LastCommitMs: now, GapMs: second}
	for pair := range slices.Chunk(tableOptions, 2) {
		req.Defaults[pair[0]] = pair[1]
	}
	return req
}

func expectKind(t *testing.T, reply *abi.StatsReply, urgent, full bool) {
	t.Helper()
	if due := reply.Due[0]; (len(due.Urgent) > 0) != urgent || due.Full != full {
		t.Errorf("got urgent partitions %v and full=%v; want urgent=%v and full=%v", due.Urgent, due.Full, urgent, full)
	}
}

func TestLevel0OfALookupTableIsUrgent(t *testing.T) {
	expect(t, keyedRequest(1), false, "no bucket has 5 sorted runs")

	req := keyedRequest(1, optLookupCompact, "radical")
	cold := abi.Figures{SortedRuns: new(int64(2)), Bytes: new(int64(mib))}
	req.Partitions = append(req.Partitions, abi.PartitionFigures{Figures: cold})
	due := expect(t, req, true, "level 0 has waited for 1 commit").Due[0]
	if !slices.Equal(due.Partitions, []int{0, 1}) || !slices.Equal(due.Urgent, []int{0}) {
		t.Errorf("partitions %v are due and %v urgent; want both due and the first urgent", due.Partitions, due.Urgent)
	}
	if due.Options[optForceUpLevel0] != "true" {
		t.Errorf("the planner's options %v would not empty level 0", due.Options)
	}
}

func TestALookupTableRestsWithEveryUpperLevelInUse(t *testing.T) {
	req := keyedRequest(4, optLookupCompact, "radical")
	req.Partitions[0].Level0 = nil
	expect(t, req, false, "no bucket")
}

func TestTheGentleModeWaitsForCommitsOrForTheirEnd(t *testing.T) {
	gentle := []string{optLookupCompact, "gentle", optGentleCommits, "3"}
	expectKind(t, expect(t, keyedRequest(3, gentle...), true, "3 commits"), true, false)

	req := keyedRequest(2, gentle...)
	req.NowMs = expect(t, req, false, "waits for 3 commits").WakeAtMs
	if waited := req.NowMs - now; waited != shortestStopMs {
		t.Errorf("it wakes after %d ms, want %d", waited, shortestStopMs)
	}
	expectKind(t, expect(t, req, true, "the writing has stopped"), true, false)

	req.Writers.GapMs = 300 * second
	expect(t, req, false, "waits for 3 commits")

	expectKind(t, expect(t, keyedRequest(4, optLookupCompact, "gentle"), true, "5 sorted runs"), true, false)
}

func TestFullCompactionsFollowTheWriters(t *testing.T) {
	expect(t, keyedRequest(2, optFullCommits, "3"), false, "waits for further commits")
	expectKind(t, expect(t, keyedRequest(3, optFullCommits, "3"), true, "3 commits since"), false, true)
	expect(t, keyedRequest(2, optFullInterval, "2000"), false, "waits for further commits")
	expectKind(t, expect(t, keyedRequest(3, optFullInterval, "2000"), true, "has waited 2s"), false, true)

	req := keyedRequest(1, optFullCommits, "3")
	req.Properties = map[string]string{"changelog-producer": "full-compaction"}
	req.NowMs += shortestStopMs
	expectKind(t, expect(t, req, true, "the writing has stopped"), true, true)

	req.Partitions[0].Figures = abi.Figures{SortedRuns: new(int64(1))}
	expect(t, req, false, "no bucket")
}

func TestATablesEarlyTriggersMakeItDue(t *testing.T) {
	expectKind(t, expect(t, keyedRequest(1, optForceUpLevel0, "true"), true, "level 0"), false, false)
	expectKind(t, expect(t, keyedRequest(1, optOptimizeEvery, "3600000"), true, optOptimizeEvery), false, true)
	if wake := expect(t, keyedRequest(1, optOptimizeEvery, "3600001"), false, "no bucket").WakeAtMs; wake != now+1 {
		t.Errorf("it wakes at %d, want %d", wake, now+1)
	}
	expect(t, keyedRequest(1, optTotalSize, "1048576001"), true, optTotalSize)
	expect(t, keyedRequest(1, optTotalSize, "1048576000"), false, "no bucket")
	expect(t, keyedRequest(1, optIncrementalSize, "1048575"), true, optIncrementalSize)
	expect(t, keyedRequest(1, optIncrementalSize, "1048576"), false, "no bucket")

	overruled := keyedRequest(1, optForceUpLevel0, "true")
	overruled.PlannerOptions = map[string]string{optForceUpLevel0: "false"}
	expect(t, overruled, false, "no bucket")
}
