package compact

import (
	"reflect"
	"testing"
	"time"

	"maintd/abi"
	"maintd/host/internal/table"
)

func TestFilesThatShareRowsAreErasedTogether(t *testing.T) {
	files := []*table.File{{Size: 10}, {Size: 1, SharesRows: true}, {Size: 10}, {Size: 1, SharesRows: true}}
	unit := &table.Unit{Order: table.Ordered, Files: files}
	offered := offer{files: files, stretches: []stretch{{unit: unit, count: len(files)}}}
	overdue := erasure{held: map[*table.File]bool{files[0]: true, files[1]: true}}

	var got [][]int
	for _, group := range overdue.groups(offered, nil, nil, 10) {
		got = append(got, group.Files)
	}
	if want := [][]int{{0, 1}}; !reflect.DeepEqual(got, want) {
		t.Errorf("the groups are %v, want %v", got, want)
	}
	for _, c := range []struct {
		planned []int
		cuts    bool
	}{{[]int{0}, true}, {[]int{1, 2, 3}, true}, {[]int{0, 1, 2}, false}, {[]int{3}, false}} {
		if cuts := overdue.cutsRows(offered, abi.Group{Files: c.planned}); cuts != c.cuts {
			t.Errorf("the group %v cuts overdue rows: %v, want %v", c.planned, cuts, c.cuts)
		}
	}
}

func TestAPlannersGroupThatCutsOverdueRowsGivesWay(t *testing.T) {
	files := []*table.File{{Size: 10}, {Size: 1, SharesRows: true}}
	scan := scanOfUnits{units: []table.Unit{{Order: table.Ordered, Files: files}}}
	p := &Plan{request: Request{EraseWithin: new(time.Hour)}}
	p.request.overdue.held = map[*table.File]bool{files[0]: true, files[1]: true}
	offered, answer := makeOffer(scan.units, selection{}, &p.Skipped), &abi.Plan{Groups: []abi.Group{{Files: []int{0}}}}

	if err := p.addErasures(t.Context(), scan, selection{}, answer, &offered); err != nil {
		t.Fatal(err)
	}
	if len(answer.Groups) != 1 || len(answer.Groups[0].Files) != 2 {
		t.Errorf("the groups are %+v, want one of both files", answer.Groups)
	}
}
