package sizetiered

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"maintd/abi"
)

// request reads files written as LEVEL:SIZE, with a ! after one that retracts
// keys or has half of its rows deleted.
func request(kind abi.UnitKind, files string, options ...string) *abi.PlanRequest {
	req := &abi.PlanRequest{Options: map[string]string{optTargetSize: "1000"}, NowMs: 3 * 3600_000}
	for pair := range slices.Chunk(options, 2) {
		req.Options[pair[0]] = pair[1]
	}
	f := &req.Files
	for file := range strings.FieldsSeq(files) {
		var level, size int64
		_, _ = fmt.Sscanf(file, "%d:%d", &level, &size)
		marked := int64(strings.Count(file, "!"))
		f.Level, f.Size, f.Rows, f.CreatedMs = append(f.Level, level), append(f.Size, size), append(f.Rows, 2), append(f.CreatedMs, 3600_000)
		f.RetractionRows, f.DeletedRows, f.DeleteFiles = append(f.RetractionRows, marked), append(f.DeletedRows, marked), append(f.DeleteFiles, marked)
	}
	req.Units = []abi.Unit{{Kind: kind, MaxLevel: 5, Count: f.Len()}}
	return req
}

func full(req *abi.PlanRequest) *abi.PlanRequest {
	req.Full = true
	return req
}

func expect(t *testing.T, req *abi.PlanRequest, want string) {
	t.Helper()
	got, err := plan(req)
	if err != nil {
		t.Fatal(err)
	}
	var groups []string
	for _, g := range got.Groups {
		groups = append(groups, fmt.Sprintf("%v>%d", g.Files, g.OutputLevel))
	}
	if got := strings.Join(groups, " "); got != want {
		t.Errorf("got %q; want %q", got, want)
	}
}

func TestSortedRunsFollowUniversalCompaction(t *testing.T) {
	runs := func(files string, options ...string) *abi.PlanRequest {
		return request(abi.SortedRuns, files, options...)
	}
	expect(t, runs("0:1 0:1 0:1 5:1 5:1"), "")
	expect(t, runs("0:1 0:1 0:1 0:1 5:100"), "[0 1 2 3]>4")
	expect(t, runs("0:1 0:10 3:100 4:1000 5:500"), "[0 1 2 3 4]>5")
	expect(t, runs("0:1 0:10 3:100 4:1000 5:10000"), "")
	expect(t, runs("0:1 0:10 0:100 3:1000 4:10000 5:100000"), "[0 1 2]>2")
	expect(t, runs("0:1 5:100", optForceUpLevel0, "true"), "[0]>4")
	expect(t, runs("0:1 5:100", optTotalSize, "102"), "[0 1]>5")
	expect(t, runs("0:11 5:100", optIncrementalSize, "10"), "[0 1]>5")
	expect(t, runs("0:1 5:100", optInterval, "3600000"), "[0 1]>5")
	expect(t, runs("0:1 5:100", optInterval, "7200000"), "")
	expect(t, runs("0:1 5:2", optTrigger, "2", optOffPeakRatio, "100", optOffPeakStart, "22", optOffPeakEnd, "4"), "[0 1]>5")
	expect(t, runs("0:1 5:2", optTrigger, "2", optOffPeakRatio, "100", optOffPeakStart, "22", optOffPeakEnd, "3"), "")

	expect(t, runs("0:1 0:1 0:1 0:1 5:100", optWholeBuckets, "retractions"), "[0 1 2 3]>4")
	expect(t, runs("0:1 0:1! 0:1 0:1 5:100", optWholeBuckets, "retractions"), "[0 1 2 3 4]>5")
	expect(t, full(runs("0:1")), "[0]>5")
	expect(t, full(runs("5:1 5:1")), "")
	expect(t, full(runs("5:1 5:1!")), "[0 1]>5")

	masked := full(runs("5:1 5:1!"))
	masked.Files.RetractionRows[1] = 0
	expect(t, masked, "[0 1]>5")
	expiring := runs("5:1 5:1")
	expiring.Properties = map[string]string{"record-level.expire-time": "1 d"}
	expect(t, expiring, "")
	expect(t, full(expiring), "[0 1]>5")
}

func TestAppendedFilesMergeWithTheirPeers(t *testing.T) {
	expect(t, request(abi.Unordered, "0:1 0:1 0:1 0:1"), "")
	expect(t, request(abi.Unordered, "0:1 0:1 0:600 0:1 0:1 0:1 0:900"), "[0 1 3 4 5]>0")
	expect(t, request(abi.Unordered, "0:400 0:400 0:400"), "[0 1 2]>0")
	expect(t, request(abi.Unordered, "0:1 0:900!"), "[1]>0")
	expect(t, request(abi.Ordered, "0:1 0:1 0:600 0:1 0:1 0:900 0:1 0:1", optMinInputFiles, "2"), "[0 1]>0 [3 4]>0 [6 7]>0")
	expect(t, full(request(abi.Unordered, "0:900 0:1 0:1000")), "[0 1]>0")
}

func TestARowIsRewrittenALogarithmicNumberOfTimes(t *testing.T) {
	const appends = 2000
	for _, kind := range []abi.UnitKind{abi.Unordered, abi.Ordered} {
		random := rand.New(rand.NewPCG(1, uint64(kind)))
		req := request(kind, "", optTargetSize, "1000000000")
		var appended, rewritten int64
		compact := func() int {
			req.Units[0].Count = req.Files.Len()
			got, _ := plan(req)
			for _, g := range got.Groups {
				for _, file := range g.Files[1:] {
					req.Files.Size[g.Files[0]], req.Files.Size[file] = req.Files.Size[g.Files[0]]+req.Files.Size[file], 0
				}
				rewritten += req.Files.Size[g.Files[0]]
			}
			req.Files.Size = slices.DeleteFunc(req.Files.Size, func(size int64) bool { return size == 0 })
			return len(got.Groups)
		}
		for range appends {
			size := 50 + random.Int64N(100)
			req.Files.Size, appended = append(req.Files.Size, size), appended+size
			compact()
			if compact() > 0 {
				t.Fatalf("a second plan finds more to do in %v", req.Files.Size)
			}
		}
		if times := float64(rewritten) / float64(appended); times > math.Log2(appends) || req.Files.Len() > 20 {
			t.Errorf("rows were rewritten %.1f times, leaving %d files", times, req.Files.Len())
		}
	}
}

func TestValuesOutOfRangeAreOptionErrors(t *testing.T) {
	for name, value := range map[string]string{optTrigger: "0", optSmallFileRatio: "1.5", optWholeBuckets: "often", optOffPeakStart: "25"} {
		_, err := plan(request(abi.Unordered, "", name, value))
		if _, ok := errors.AsType[*abi.OptionError](err); !ok || !strings.Contains(err.Error(), name) {
			t.Errorf("%s=%s: got %v", name, value, err)
		}
	}
}
