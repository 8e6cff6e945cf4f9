package threshold

import (
	"slices"
	"testing"

	"maintd/abi"
)

// withDeletes gives a partition so many delete files, beside one for each data file.
func withDeletes(f abi.Figures, d abi.DeleteFigures) abi.Figures {
	d.MostDeleted = make([]float64, len(f.Histogram))
	f.Deletes, f.DeleteFiles = &d, new(*f.Files+d.EqualityFiles+d.SurplusFiles+d.DanglingFiles)
	f.Rows, f.DeletedRows = new(int64(1000)), new(int64(1))
	return deletedIn(f, 500*mib, 0.001)
}

func deletedIn(f abi.Figures, size int64, share float64) abi.Figures {
	bin, _ := slices.BinarySearch(sizeBounds, size+1)
	f.Deletes.MostDeleted[bin] = share
	return f
}

// upserted has five large files, and a small file and an equality delete file for each commit.
func upserted(commits int) abi.Figures {
	return withDeletes(hot(times(5, 500*mib), times(commits, 20*kib)), abi.DeleteFigures{EqualityFiles: int64(commits)})
}

func large(d abi.DeleteFigures) abi.Figures { return withDeletes(hot(times(5, 500*mib)), d) }

func TestOneJobMergesTheNewFilesAndCompactsTheDeletes(t *testing.T) {
	expect(t, request("compact", upserted(4)), false, "4 equality delete files wait until there are 10")
	expect(t, request("compact", upserted(9)), false, "9 small files wait for the next compaction of deletes")
	due := expect(t, request("compact", upserted(10)), true, "10 small files; 10 equality delete files").Due[0]
	wantOption(t, due.Options, compactDeletes, "1")
	wantOption(t, due.Options, plannerMinFileSize, "65536")
	wantOption(t, due.Options, plannerDeleteFiles, "")
}

func TestAMergeDoesNotWaitLongForDeletes(t *testing.T) {
	f := withDeletes(hot(times(10, mib)), abi.DeleteFigures{EqualityFiles: 1})
	wantOption(t, expect(t, request("compact", f), true, "10 small files").Due[0].Options, compactDeletes, "")
	f.Deletes.EqualityFiles = 5
	wantOption(t, expect(t, request("compact", f), true, "10 small files").Due[0].Options, compactDeletes, "1")

	req := request("compact", upserted(5))
	req.Options = map[string]string{optMinInputFiles: "5"}
	expect(t, req, true, "5 small files")
}

func TestCompactingDeletesMergesNoFileThatIsNotDue(t *testing.T) {
	f := withDeletes(hot(times(3, 300*mib)), abi.DeleteFigures{EqualityFiles: 4, SurplusFiles: 6})
	due := expect(t, request("compact", f), true, "4 equality and 6 surplus position delete files").Due[0]
	wantOption(t, due.Options, usePlanner, "false")
}

func TestOneDeleteFileForEachDataFileIsTheSteadyState(t *testing.T) {
	f := withDeletes(hot(times(500, 500*mib)), abi.DeleteFigures{})
	req := request("compact", idle(100, f))
	req.Options = map[string]string{optDeleteFiles: "1"}
	expect(t, req, false, "")
	req.PlannerOptions = map[string]string{plannerDeleteFiles: "2"}
	expect(t, req, false, "")
}

func TestTheLastDeletesAreCompactedWhenThePartitionIsCold(t *testing.T) {
	req := request("compact", large(abi.DeleteFigures{EqualityFiles: 1}))
	req.NowMs = expect(t, req, false, "or the writing stops").WakeAtMs
	expect(t, req, true, "the writing has stopped")
}

func TestTheDeletesOfAFewPartitionsCountTogether(t *testing.T) {
	each := func(partitions int, f abi.Figures) *abi.StatsRequest {
		return request("compact", slices.Repeat([]abi.Figures{f}, partitions)...)
	}
	upserted := func(commits int64) abi.Figures {
		return withDeletes(hot(times(1, 500*mib)), abi.DeleteFigures{EqualityFiles: commits})
	}
	expect(t, each(4, upserted(3)), false, "")
	expect(t, each(4, upserted(4)), true, "4 partitions need it")
	expect(t, each(7, upserted(1)), false, "")
	expect(t, each(7, upserted(2)), true, "7 partitions need it")
	stuck := request("compact", upserted(15), upserted(1))
	if due := expect(t, stuck, true, "15 equality").Due[0]; len(due.Partitions) != 1 {
		t.Errorf("one partition's deletes made %v due", due.Partitions)
	}
	// These would have all their keys read again after every commit.
	expect(t, each(21, upserted(3)), false, "")
	expect(t, each(10, withDeletes(hot(times(100, 500*mib)), abi.DeleteFigures{EqualityFiles: 1})), false, "")
}

func TestAFileIsRewrittenByItsOwnDeletedShare(t *testing.T) {
	expect(t, request("compact", deletedIn(large(abi.DeleteFigures{}), 500*mib, 0.29)), false, "")
	due := expect(t, request("compact", deletedIn(large(abi.DeleteFigures{}), 500*mib, 0.3)), true, "30% of its rows").Due[0]
	wantOption(t, due.Options, optDeleteRatio, "0.3")
	wantOption(t, due.Options, usePlanner, "")
	wantOption(t, due.Options, plannerMinFileSize, "0")
	wantOption(t, due.Options, plannerDeleteFiles, "")

	alone := deletedIn(withDeletes(hot(times(1, mib)), abi.DeleteFigures{}), mib, 0.5)
	expect(t, request("compact", alone), true, "50% of its rows")
}

func TestATinyFileWithManyDeletedRowsWaitsForItsMerge(t *testing.T) {
	f := deletedIn(withDeletes(hot(times(5, 500*mib), times(1, mib)), abi.DeleteFigures{}), mib, 0.9)
	expect(t, request("compact", f), false, "")
	expect(t, request("compact", idle(2, f)), true, "90% of its rows")
}

func TestSharedDeletesOfManyRowsAreCompactedAtOnce(t *testing.T) {
	f := large(abi.DeleteFigures{SurplusFiles: 1})
	*f.DeletedRows = 400
	wantOption(t, expect(t, request("compact", f), true, "400 of 1000 rows").Due[0].Options, compactDeletes, "1")
}

func TestDanglingDeletesAreDueUnlessTheRuleKeepsThem(t *testing.T) {
	req := request("compact", withDeletes(hot(), abi.DeleteFigures{DanglingFiles: 2}))
	expect(t, req, true, "2 dangling delete files")
	req.CompactOptions = map[string]string{removeDanglingDeletes: "false"}
	expect(t, req, false, "")
	req.Full = true
	expect(t, req, false, "")
}

func TestARuleChoosesWhenDeletesAreCompacted(t *testing.T) {
	ask := func(files int64, idleHours int64, ofPolicy, ofJob string) *abi.StatsRequest {
		req := request("compact", idle(idleHours, large(abi.DeleteFigures{EqualityFiles: files})))
		if ofPolicy != "" {
			req.Options = map[string]string{optDeleteFiles: ofPolicy}
		}
		if ofJob != "" {
			req.CompactOptions = map[string]string{compactDeletes: ofJob}
		}
		return req
	}
	expect(t, ask(3, 0, "3", ""), true, "3 equality")
	expect(t, ask(49, 0, "50", ""), false, "until there are 50")
	expect(t, ask(3, 0, "", "3"), true, "3 equality")
	expect(t, ask(49, 2, "3", "50"), false, "fewer than the rule's")
	expect(t, ask(50, 0, "", "50"), true, "50 equality")
	expect(t, ask(500, 2, "", "0"), false, "as the rule sets")
}

func TestARulesDeleteFileThresholdStillRewrites(t *testing.T) {
	req := request("compact", large(abi.DeleteFigures{EqualityFiles: 18}))
	req.PlannerOptions = map[string]string{plannerDeleteFiles: "20"}
	expect(t, req, false, "until there are 20")
	req.Partitions[0].Deletes.EqualityFiles++ // With its own, a file has 20.
	expect(t, req, true, "20 delete files")
}

func TestAMergeDoesNotCompactDeletesBeforeTheRulesNumber(t *testing.T) {
	req := request("compact", upserted(30))
	req.Options = map[string]string{optDeleteFiles: "50"}
	wantOption(t, expect(t, req, true, "30 small files").Due[0].Options, compactDeletes, "50")
	req.Options, req.PlannerOptions = nil, map[string]string{plannerDeleteFiles: "40"}
	wantOption(t, expect(t, req, true, "30 small files").Due[0].Options, compactDeletes, "40")
}
