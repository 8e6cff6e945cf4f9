package binpack

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"maintd/abi"
)

// request has one unit for each list of sizes, and a table target of 100 bytes.
func request(options string, units ...[]int64) *abi.PlanRequest {
	req := &abi.PlanRequest{Defaults: map[string]string{optTargetSize: "100"}, Options: map[string]string{}}
	for _, option := range strings.Fields(options) {
		name, value, _ := strings.Cut(option, "=")
		req.Options[name] = value
	}
	for i, sizes := range units {
		req.Units = append(req.Units, abi.Unit{
			Partition: []abi.PartitionValue{{Display: new(fmt.Sprint(i))}}, First: req.Files.Len(), Count: len(sizes),
		})
		req.Files.Size = append(req.Files.Size, sizes...)
	}
	return req
}

// wantPlan compares the files of each group, and then of each skip after its code.
func wantPlan(t *testing.T, req *abi.PlanRequest, want string) *abi.Plan {
	t.Helper()
	got, err := plan(req)
	if err != nil {
		t.Fatal(err)
	}
	var parts []string
	for _, g := range got.Groups {
		parts = append(parts, fmt.Sprint(g.Files))
	}
	for _, s := range got.Skipped {
		parts = append(parts, fmt.Sprint(s.Code, s.Files))
	}
	if summary := strings.Join(parts, " "); summary != want {
		t.Errorf("with %v:\n got %s\nwant %s", req.Options, summary, want)
	}
	return got
}

func TestFilesAndGroupsAreFilteredBySize(t *testing.T) {
	wantPlan(t, request("", []int64{74, 75, 180, 181}), "[0 3] well_sized[1 2]")
	wantPlan(t, request("", []int64{1, 1, 1, 1}, []int64{1, 1, 1, 1, 1}), "[4 5 6 7 8] too_few_files[0 1 2 3]")
	wantPlan(t, request("", []int64{50, 50}, []int64{50, 51}, []int64{181}), "[2 3] [4] too_few_files[0 1]")
	wantPlan(t, request("min-input-files=1", []int64{1}), "too_few_files[0]")
	wantPlan(t, request("rewrite-all=TRUE", []int64{100}), "[0]")
	wantPlan(t, request("rewrite-all=yes", []int64{100}), "well_sized[0]")
}

func TestDeletesMakeAWellSizedFileWorthRewriting(t *testing.T) {
	withDeletes := func(options string) *abi.PlanRequest {
		req := request(options, []int64{100, 100, 100, 100})
		req.Files.Rows = abi.Ints{10, 10, 0, abi.Unknown}
		req.Files.DeleteFiles = abi.Ints{1, 2, 1, abi.Unknown}
		req.Files.DeletedRows = abi.Ints{3, 2, 5, abi.Unknown}
		return req
	}
	wantPlan(t, withDeletes(""), "[0] well_sized[1 2 3]")
	wantPlan(t, withDeletes("delete-ratio-threshold=1 delete-file-threshold=2"), "[1] well_sized[0 2 3]")
	wantPlan(t, withDeletes("delete-file-threshold=0"), "[0 1 2 3]")
}

func TestGroupsAreCutAtTheirLimits(t *testing.T) {
	wantPlan(t, request("min-input-files=2 max-file-group-size-bytes=60", []int64{30, 30, 40, 30, 10, 500}), "[0 1] [3 4] [5] too_few_files[2]")
	wantPlan(t, request("min-input-files=2 max-file-group-input-files=2", []int64{1, 1, 1, 1, 1}), "[0 1] [2 3] too_few_files[4]")
}

func TestTheFileCapAppliesBeforeTheJobOrder(t *testing.T) {
	got := wantPlan(t, request("min-input-files=2 max-files-to-rewrite=4 rewrite-job-order=FILES_ASC",
		[]int64{1, 1, 1}, []int64{70, 70, 70}, []int64{1, 1}), "[3] [0 1 2] file_cap[4 5 6 7]")
	if g := got.Groups[0]; got.TotalGroupCount != 3 || g.Index != 2 || g.PartitionIndex != 1 || g.ExpectedOutputFiles != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestASkippedFileClosesTheGroupInAnOrderedUnit(t *testing.T) {
	req := request("min-input-files=2", []int64{1, 1, 100, 1, 100, 1, 1})
	wantPlan(t, req, "[0 1 3 5 6] well_sized[2 4]")
	req.Units[0].Kind = abi.Ordered
	wantPlan(t, req, "[0 1] [5 6] well_sized[2 4] too_few_files[3]")
}

func TestBucketsOfOnePartitionShareItsNumbering(t *testing.T) {
	req := request("rewrite-all=true", []int64{1}, []int64{1}, []int64{1})
	req.Units[2].Partition = req.Units[0].Partition
	if g := wantPlan(t, req, "[0] [1] [2]").Groups; g[1].PartitionIndex != 1 || g[2].PartitionIndex != 2 {
		t.Errorf("got %+v", g)
	}
}

func TestFullMergesWhatCanBecomeFewerFiles(t *testing.T) {
	req := request("", []int64{1, 1}, []int64{90, 5, 100}, []int64{95, 95, 95, 95, 95}, []int64{1}, []int64{100}, []int64{400})
	req.Full = true
	req.Files.DeleteFiles = make(abi.Ints, req.Files.Len())
	req.Files.DeleteFiles[11] = 1
	wantPlan(t, req, "[0 1] [2 3] [11] [12] well_sized[4] too_few_files[5 6 7 8 9 10]")
}

func TestATablesMinimumSizeFollowsTheUsersTarget(t *testing.T) {
	for options, want := range map[string]string{
		"":                          "too_few_files[0 1]",
		"target-file-size-bytes=50": "well_sized[1] too_few_files[0]",
		"target-file-size-bytes=50 min-file-size-bytes=10": "well_sized[0 1]",
	} {
		req := request(options, []int64{24, 25})
		req.Defaults[optMinSize] = "50"
		wantPlan(t, req, want)
	}
}

func TestOutputFiguresAtTheDefaults(t *testing.T) {
	const mib, target = 1 << 20, 512 << 20
	for size, want := range map[int64][2]int64{100: {1, target}, 700: {2, target}, 1074: {2, 563090432}, 1500: {3, target}} {
		req := request("rewrite-all=true", []int64{size * mib})
		req.Defaults = nil
		got := wantPlan(t, req, "[0]")
		if g := got.Groups[0]; [2]int64{int64(g.ExpectedOutputFiles), g.SplitSize} != want || got.WriteMaxFileSize != 751619276 {
			t.Errorf("%d MiB gave %+v", size, got)
		}
	}
}

func TestOptionsOutOfRangeAreRejectedByName(t *testing.T) {
	for _, option := range []string{
		"target-file-size-bytes=0", "min-file-size-bytes=-1", "min-file-size-bytes=100", "max-file-size-bytes=100",
		"min-input-files=0", "min-input-files=2147483648", "max-file-group-size-bytes=0", "max-file-group-input-files=0",
		"delete-file-threshold=-1", "delete-ratio-threshold=0", "delete-ratio-threshold=1.01", "delete-ratio-threshold=NaN",
		"max-files-to-rewrite=0", "max-files-to-rewrite=all", "rewrite-job-order=random", "output-spec-id=1",
	} {
		_, err := plan(request(option))
		name, _, _ := strings.Cut(option, "=")
		if _, ok := errors.AsType[*abi.OptionError](err); !ok || !strings.Contains(err.Error(), name) {
			t.Errorf("%s gave %v", option, err)
		}
	}
}
