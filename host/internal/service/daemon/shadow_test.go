package daemon

import (
	"testing"

	"maintd/host/internal/job"
	"maintd/host/internal/service/api"
)

func TestAShadowPlannerIsRecordedAndNeverExecuted(t *testing.T) {
	for name, c := range map[string]struct {
		options string
		holds   func(*job.Shadow) bool
	}{
		"agrees": {"", func(s *job.Shadow) bool {
			return s.SameGroups == 1 && s.Shadow == s.Live && s.String() == "other agrees"
		}},
		"waits": {"min-input-files = 7", func(s *job.Shadow) bool {
			return s.SameGroups == 0 && s.FilesOnlyLive == 6 && s.FilesOnlyShadow == 0 && s.Shadow == job.PlanSize{}
		}},
		"fails": {`min-file-size-bytes = "1t"`, func(s *job.Shadow) bool { return s.Error != nil }},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "iceberg")
			f.configure(`plugins.other.builtin = "binpack"`, `shadow_planner = "other"`, "options.other = {"+c.options+"}")
			f.add("t", 6)
			d := f.start()
			expect(t, "jobs", d.cycle(), "t done")
			expect(t, "live files", len(f.live("t")), 1)
			stored := must(d.history.Jobs(t.Context(), api.JobFilter{}))[0].Shadow
			if stored == nil || stored.Planner != "other" || stored.Live.Files != 6 || !c.holds(stored) {
				t.Errorf("the history has %+v", stored)
			}
		})
	}
}

func TestWhatOnlyAShadowPlannerWantsIsNotRewritten(t *testing.T) {
	f := newFixture(t, "paimon")
	f.configure(`plugins.other.builtin = "binpack"`, `shadow_planner = "other"`, "options.binpack.max-file-group-input-files = 1")
	f.add("t", 6)
	d := f.start()
	expect(t, "jobs", d.cycle(), "t nothing_to_do")
	expect(t, "live files", len(f.live("t")), 6)
	expect(t, "files only in the shadow", must(d.Job(t.Context(), 1)).Shadow.FilesOnlyShadow, 6)
}
