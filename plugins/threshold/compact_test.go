package threshold

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"maintd/abi"
	"maintd/plugins/binpack"
)

const kib = 1 << 10

var sizeBounds = []int64{4 * kib, 16 * kib, 64 * kib, 256 * kib, mib, 4 * mib, 16 * mib, 32 * mib, 64 * mib, 128 * mib, 256 * mib, 512 * mib, 1024 * mib}

func times(count int, size int64) []int64 { return slices.Repeat([]int64{size}, count) }

// hot is a partition that was written just now.
func hot(sizes ...[]int64) abi.Figures {
	f := abi.Figures{Files: new(int64), Bytes: new(int64), Histogram: make([]abi.SizeBin, len(sizeBounds)+1), LastWriteMs: new(int64(now))}
	for _, size := range slices.Concat(sizes...) {
		bin, _ := slices.BinarySearch(sizeBounds, size+1)
		f.Histogram[bin].Files++
		f.Histogram[bin].Bytes += size
		*f.Files++
		*f.Bytes += size
	}
	return f
}

func idle(hours int64, f abi.Figures) abi.Figures {
	f.LastWriteMs = new(now - hours*hour)
	return f
}

func wantOption(t *testing.T, options map[string]string, name, want string) {
	t.Helper()
	if got := options[name]; got != want {
		t.Errorf("the planner gets %s=%q, want %q", name, got, want)
	}
}

func TestOnlyPartitionsWithManySmallFilesAreDue(t *testing.T) {
	req := request("compact", hot(times(4, mib)), hot(times(9, mib)), hot(times(100, 500*mib)), hot(times(5, mib)))
	if got := expect(t, req, true, "the neediest has 9 small files").Due[0].Partitions; !slices.Equal(got, []int{1, 3}) {
		t.Errorf("partitions %v are due, want 1 and 3", got)
	}
	expect(t, request("compact", abi.Figures{}), false, "no partition has 5 small files")
}

func TestPriorityIsFilesSavedForEachMiB(t *testing.T) {
	if got := expect(t, request("compact", hot(times(100, 2*mib))), true, "").Due[0].Priority; got != 99.0/200 {
		t.Errorf("the priority is %v, want 99/200", got)
	}
}

func TestNewFilesDoNotDragALargerOneAlong(t *testing.T) {
	expect(t, request("compact", hot(times(4, mib), times(1, 20*mib))), false, "of similar size")
	due := expect(t, request("compact", hot(times(5, mib), times(1, 20*mib))), true, "5 small files").Due[0]
	wantOption(t, due.Options, plannerMinFileSize, strconv.Itoa(4*mib))
}

func TestEachReasonGetsItsOwnOptions(t *testing.T) {
	deleted := hot(times(1, 400*mib))
	deleted.DeletedRows, deleted.Rows = new(int64(3)), new(int64(10))
	due := expect(t, request("compact", hot(times(5, mib)), idle(2, hot(times(2, mib))), deleted, hot(times(6, mib))), true, "4 partitions").Due[0]
	if len(due.Subsets) != 2 {
		t.Fatalf("got the subsets %+v, want one for the cold partition and one for the deletes", due.Subsets)
	}
	wantOption(t, due.Options, optMinInputFiles, "5")
	wantOption(t, due.Subsets[0].Options, optMinInputFiles, "2")
	wantOption(t, due.Subsets[1].Options, plannerDeleteFiles, "1")
}

func TestACostlyMergeWaitsUntilThePartitionIsCold(t *testing.T) {
	req := request("compact", hot(times(5, 60*mib)))
	req.NowMs = expect(t, req, false, "not worth 300 MiB").WakeAtMs
	expect(t, req, true, "5 small files")
	if req.NowMs != now+hour {
		t.Errorf("woken at %d, want %d", req.NowMs, now+hour)
	}
	expect(t, request("compact", hot(times(8, 60*mib))), true, "8 small files") // They fill a file.
}

func TestLateRowsDoNotHaveALargeFileRewrittenEachHour(t *testing.T) {
	late := hot(times(1, 300*mib), times(1, mib))
	expect(t, request("compact", idle(2, late)), false, "")
	expect(t, request("compact", idle(24, late)), true, "2 small files, and the writing has stopped")
}

func TestFilesOfDifferentBucketsAreNotCountedTogether(t *testing.T) {
	f := idle(2, hot(times(8, mib)))
	f.Buckets, f.BucketFiles = 8, 1
	expect(t, request("compact", f), false, "")
	f = hot(times(12, mib))
	f.Buckets, f.BucketFiles = 8, 5
	expect(t, request("compact", f), true, "12 small files")
}

func TestAThresholdOfThePlannerIsThePolicysToo(t *testing.T) {
	req := request("compact", idle(2, hot(times(9, mib))))
	req.PlannerOptions = map[string]string{optMinInputFiles: "10"}
	expect(t, req, false, "no partition has 10 small files")
	req = request("compact", hot(times(2, mib)))
	req.PlannerOptions = map[string]string{optMinInputFiles: "2"}
	expect(t, req, true, "2 small files")
}

func TestRunsAndDeletesMakeAPartitionDue(t *testing.T) {
	keyed := hot(times(50, mib))
	keyed.SortedRuns = new(int64(4))
	expect(t, request("compact", keyed), false, "")
	*keyed.SortedRuns = 5
	wantOption(t, expect(t, request("compact", keyed), true, "5 sorted runs").Due[0].Options, plannerMergeAtTrigger, "true")
	expect(t, request("compact", abi.Figures{DeleteFiles: new(int64(20))}), true, "20 delete files")
	large := hot(times(20, 500*mib))
	large.DeleteFiles = new(int64(20))
	expect(t, request("compact", large), false, "20 delete files are not worth 10000 MiB")
}

func TestARuleCanAskForFullCompactions(t *testing.T) {
	keyed := hot(times(2, 100*mib))
	keyed.SortedRuns = new(int64(2))
	req := request("compact", keyed)
	req.Options = map[string]string{"full-after": strconv.Itoa(3 * hour)}
	req.NowMs = expect(t, req, false, "").WakeAtMs
	if !expect(t, req, true, "full compaction").Due[0].Full || req.NowMs != now+3*hour {
		t.Errorf("want a full compaction after three hours; woken at %d", req.NowMs)
	}
	req = request("compact", hot(times(2, mib)))
	req.Full = true
	expect(t, req, true, "full compaction")
}

func TestAnIdleRunChangesNoThreshold(t *testing.T) {
	req := request("compact", hot(times(5, mib)))
	req.RecentJobs = []abi.PastJob{{Job: "compact", Outcome: "nothing_to_do", FinishedMs: now}}
	expect(t, req, true, "5 small files")
}

// compactIfDue has binpack carry out the policy's answer. It fails the test if binpack then finds nothing.
func compactIfDue(t *testing.T, sizes []int64, idleHours int64) (after []int64, rewritten int64) {
	t.Helper()
	req := request("compact", idle(idleHours, hot(sizes)))
	reply, err := decide(req)
	if err != nil || len(reply.Due) == 0 {
		return sizes, 0
	}
	plan, err := binpack.Strategy().Plan(&abi.PlanRequest{
		Options: reply.Due[0].Options, Units: []abi.Unit{{Count: len(sizes)}}, Files: abi.Files{Size: sizes},
	})
	if err != nil || len(plan.Groups) == 0 {
		t.Fatalf("%v is due because of %q, but binpack skips it (%v)", sizes, reply.Due[0].Reason, err)
	}
	for _, skip := range plan.Skipped {
		for _, file := range skip.Files {
			after = append(after, sizes[file])
		}
	}
	for _, group := range plan.Groups {
		var bytes int64
		for _, file := range group.Files {
			bytes += sizes[file]
		}
		after = append(after, times(group.ExpectedOutputFiles, bytes/int64(group.ExpectedOutputFiles))...)
		rewritten += bytes
	}
	return after, rewritten
}

func TestAppendsAreRewrittenFewTimesAndLeaveFewFiles(t *testing.T) {
	const appends = 300
	random := rand.New(rand.NewPCG(1, 2))
	for size := int64(kib); size < 40*mib; size += size / 3 {
		var sizes []int64
		var ingested, rewritten, files int64
		for range appends {
			added := size + random.Int64N(size/5)
			after, bytes := compactIfDue(t, append(sizes, added), 0)
			sizes, ingested, rewritten = after, ingested+added, rewritten+bytes
			for _, size := range sizes {
				if size < 358*mib {
					files++
				}
			}
		}
		if ratio, mean := float64(rewritten)/float64(ingested), float64(files)/appends; ratio > 5 || mean > 10 {
			t.Errorf("appends of %d bytes are rewritten %.1f times and leave %.1f small files on average; want at most 5 and 10", size, ratio, mean)
		}
		if sizes, _ = compactIfDue(t, sizes, 24); ingested < 300*mib && len(sizes) != 1 {
			t.Errorf("appends of %d bytes end as %v, want one file", size, sizes)
		}
	}
}

func TestThePlannerActsOnWhateverIsDue(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var secondRuns int
	const cases = 5000
	for range cases {
		sizes := make([]int64, random.IntN(25))
		scale := 10 + random.IntN(20)
		for i := range sizes {
			sizes[i] = 1 + random.Int64N(2<<(scale-random.IntN(10)))
		}
		idleHours := []int64{0, 2, 30}[random.IntN(3)]
		sizes, _ = compactIfDue(t, sizes, idleHours)
		if _, again := compactIfDue(t, sizes, 0); again > 0 {
			secondRuns++
			t.Logf("%v is due again at once", sizes)
		}
	}
	if secondRuns > 0 {
		t.Errorf("%d of %d partitions are due again right after their compaction", secondRuns, cases)
	}
}
