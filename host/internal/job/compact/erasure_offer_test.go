package compact

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"maintd/abi"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/job"
	"maintd/host/internal/table"
)

type scanOfUnits struct {
	table.Scan
	units []table.Unit
}

func (s scanOfUnits) Units() []table.Unit { return s.units }
func (scanOfUnits) Info() table.Info {
	return table.Info{TargetFileSize: 1 << 20, Spec: &table.Spec{}}
}

// wholeBuckets erases only whole buckets, as Paimon does.
type wholeBuckets struct{ table.Compaction }

func (wholeBuckets) Prepare(group table.Group) (table.Prepared, error) {
	if len(group.Erase) > 0 && len(group.Files) < len(group.Unit.Files) {
		return table.Prepared{SkipReason: &table.Skip{Code: "part_of_bucket"}}, nil
	}
	group.Gain = table.GainCertain
	return table.Prepared{Parts: []table.Group{group}, Indivisible: true}, nil
}

// globalDelete has one delete that every file needs.
type globalDelete struct {
	wholeBuckets
	table.DeleteCompactor
}

func (globalDelete) SelectForDeletes(_ context.Context, choice table.DeleteChoice) (table.DeleteSelection, error) {
	selection := table.DeleteSelection{Stuck: map[*table.File]bool{}}
	for _, file := range choice.Chosen {
		selection.Stuck[file] = len(choice.Withheld) > 0
	}
	return selection, nil
}

func partitionNamed(name string) *table.Partition {
	field := table.PartitionField{Name: "p", Type: schema.Type{Kind: schema.String}}
	return &table.Partition{Spec: &table.Spec{Fields: []table.PartitionField{field}}, Values: []schema.Value{name}}
}

func TestTheNewRunsOfAnOverdueBucketAreMergedAboveADamagedFile(t *testing.T) {
	partition := partitionNamed("a")
	files := []*table.File{{Location: "new", Size: 9}, {Location: "overdue", Size: 9}, {Location: "top", Size: 9, Level: 5}}
	scan := scanOfUnits{units: []table.Unit{{Partition: partition, Order: table.SortedRuns, MaxLevel: 5, Files: files}}}
	selected := selection{bad: byLocation([]job.BadFile{{Location: "top", Code: "damaged", Reason: "it is cut short"}})}
	p := &Plan{compaction: wholeBuckets{}}
	p.request = Request{EraseWithin: new(time.Hour), overdue: erasure{held: map[*table.File]bool{files[1]: true}}}
	offered := makeOffer(scan.units, selected, &p.Skipped)
	answer := &abi.Plan{Groups: []abi.Group{{Files: []int{0, 1}, OutputLevel: 4}}}

	if err := p.addErasures(t.Context(), scan, selected, answer, &offered); err != nil {
		t.Fatal(err)
	}
	if err := p.adopt(t.Context(), answer, offered, selected, scan.Info(), nil); err != nil {
		t.Fatal(err)
	}
	p.reportOverdue()

	if len(p.Groups) != 1 || !slices.Equal(p.Groups[0].Files, []string{"new", "overdue"}) {
		t.Errorf("the groups are %+v and the skips %+v, want the two new runs merged", p.Groups, p.Skipped)
	}
	if why := (&Result{Skipped: p.Skipped}).Unerased(); !strings.Contains(why, "it is cut short") {
		t.Errorf("the erasure is left because %q, want the damaged file named", why)
	}
}

func TestFilesStuckUnderAGlobalDeleteAreErasedBeyondThePolicysPartitions(t *testing.T) {
	overdue := erasure{held: map[*table.File]bool{}, shared: map[*table.File]bool{}}
	var scan scanOfUnits
	for _, name := range []string{"readable", "orc", "own"} {
		file := &table.File{Location: name, Partition: partitionNamed(name), DeleteFiles: 1}
		scan.units = append(scan.units, table.Unit{Partition: file.Partition, Files: []*table.File{file}})
		switch name {
		case "own": // The policy sees its vector, and gives it a job in its own time.
			overdue.held[file] = true
		case "orc":
			file.SkipReason = &table.Skip{Code: "orc", Reason: "it is ORC"}
			fallthrough
		default:
			overdue.shared[file] = true
		}
	}
	selected := selection{partitions: job.ChosenPartitions{"the one that lists the delete": true}}
	p := &Plan{compaction: globalDelete{}}
	p.request = Request{EraseWithin: new(time.Hour), overdue: overdue, arePartitionsAdvised: true}
	offered, answer := makeOffer(scan.units, selected, &p.Skipped), &abi.Plan{}

	if err := p.addErasures(t.Context(), scan, selected, answer, &offered); err != nil {
		t.Fatal(err)
	}
	if err := p.adopt(t.Context(), answer, offered, selected, scan.Info(), nil); err != nil {
		t.Fatal(err)
	}
	p.reportOverdue()

	if len(p.Groups) != 1 || !slices.Equal(p.Groups[0].Files, []string{"readable"}) {
		t.Errorf("the groups are %+v, want one of the readable file", p.Groups)
	}
	want := []string{outsidePartitions.Reason, overduePrefix + "it is ORC"}
	if got := p.Skipped.Reasons(); !slices.Equal(got, want) || len(p.Skipped[0].Files) != 1 {
		t.Errorf("the skips are %+v, want one file for each of %q", p.Skipped, want)
	}
}
