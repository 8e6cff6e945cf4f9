package abi

import (
	"slices"
	"testing"
)

func TestSettingsReadAsTheirTypes(t *testing.T) {
	req := PlanRequest{
		Defaults: map[string]string{"n": "1", "ratio": "0.5"},
		Options:  map[string]string{"n": "-7", "on": "true", "by": "0,3"},
	}
	if req.Setting("n").Int() != -7 || req.Setting("ratio").Float() != 0.5 || !req.Setting("on").Bool() ||
		!slices.Equal(req.Setting("by").FieldIDs(), []int{0, 3}) {
		t.Error("a setting was misread")
	}
	if unset := req.Setting("other"); unset.Int() != 0 || unset.Bool() || unset.FieldIDs() != nil {
		t.Error("an unset option is not zero")
	}
}

func TestAUnitYieldsItsFiles(t *testing.T) {
	if got := slices.Collect(Unit{First: 3, Count: 2}.Files()); !slices.Equal(got, []int{3, 4}) {
		t.Errorf("got %v", got)
	}
}
