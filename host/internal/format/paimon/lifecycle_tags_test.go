package paimon

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/store/storetest"
	"maintd/host/internal/table"
)

// newTaggableFixture has two appends and their compaction, all on the 2nd of January 2020.
func newTaggableFixture(t *testing.T, options map[string]string) *fixture {
	all := map[string]string{"tag.automatic-creation": "process-time"}
	maps.Copy(all, options)
	f := newFixture(t, all, 1, 2)
	must(f.rival().rewrite(2).commit())
	for id := 1; id <= 3; id++ {
		name := fmt.Sprint("snapshot/snapshot-", id)
		f.editJSON(name, name, map[string]any{"timeMillis": time.Date(2020, 1, 2, id, 0, 0, 0, time.UTC).UnixMilli()})
	}
	return f
}

func (f *fixture) planTags() table.TagPlan {
	return must(f.table.PlanTags(f.Context(), "", time.Now()))
}

func (f *fixture) wantTags(want ...string) {
	f.Helper()
	var got []string
	for _, t := range must(f.main().ReadTags(f.Context())) {
		got = append(got, fmt.Sprint(t.Name, "@", t.ID))
	}
	if !slices.Equal(got, want) {
		f.Fatalf("the tags are %q, want %q", got, want)
	}
}

func TestATagThatLosesToAnExpiryMovesOn(t *testing.T) {
	for want, victim := range map[string]func(*fixture) string{
		"2020-01-01@2": func(f *fixture) string { return f.path("snapshot/snapshot-1") },
		// Java takes data files first, and this one is in the first two snapshots.
		"2020-01-01@3": func(f *fixture) string {
			return must(f.rival().table.Scan(f.Context(), table.ScanOptions{SnapshotID: new(int64(1))})).Units()[0].Files[0].Location
		},
	} {
		f := newTaggableFixture(t, nil)
		f.faults.Before(1, storetest.WriteIfAbsent, meta.TagPrefix, func(storetest.Call) error { return os.Remove(victim(f)) })
		plan := f.planTags()
		if created := must(plan.Create(t.Context())); len(created) != 1 || plan.Spared()[0].Code != "snapshot_expired" {
			t.Errorf("created %v, and spared %v", created, plan.Spared())
		}
		f.wantTags(want)
	}
}

func TestSomeoneElsesTagIsNeverReplaced(t *testing.T) {
	f := newTaggableFixture(t, nil)
	plan := f.planTags()
	must(0, f.disk.Write(t.Context(), f.main().TagLocation("2020-01-01"), f.head().Raw))
	if _, err := plan.Create(t.Context()); fault.ClassOf(err) != fault.Conflict {
		t.Errorf("got %v, want a conflict", err)
	}
	f.wantTags("2020-01-01@3")
}

func TestTaggingSurvivesEachFailingCall(t *testing.T) {
	options := map[string]string{"tag.create-success-file": "true"}
	tag := func(f *fixture) error {
		plan, err := f.table.PlanTags(t.Context(), "", time.Now())
		if err == nil {
			_, err = plan.Create(t.Context())
		}
		return err
	}
	f := newTaggableFixture(t, options)
	must(0, tag(f))
	for n, call := range f.faults.Calls() {
		for _, inject := range []func(*storetest.Faulty, int, storetest.Op, string){(*storetest.Faulty).FailAt, (*storetest.Faulty).LoseReplyAt} {
			must(0, os.RemoveAll(f.path("tag")))
			f.reopen()
			inject(f.faults, n+1, storetest.Any, "")
			if err := tag(f); err == nil {
				t.Errorf("the failure of %v went unnoticed", call)
			}
			must(0, tag(f.rival()))
			f.wantTags("2020-01-01@1")
			must(os.Stat(f.main().SuccessLocation("2020-01-01")))
		}
	}
}

func TestTheNewestAutomaticTagOutlivesItsRetention(t *testing.T) {
	f := newTaggableFixture(t, map[string]string{"tag.default-time-retained": "1 min"})
	must(f.planTags().Create(t.Context()))
	later := func() table.TagPlan { return must(f.table.PlanTags(t.Context(), "", time.Now().Add(2*time.Minute))) }
	if plan := later(); len(plan.Due())+len(plan.Expired()) > 0 || plan.Spared()[0].Code != "newest_automatic_tag" {
		t.Fatalf("due %v, expired %v, spared %v", plan.Due(), plan.Expired(), plan.Spared())
	}
	f.append(3)
	if plan := later(); len(plan.Due()) != 1 || len(plan.Expired()) != 1 {
		t.Fatalf("after another period: due %v, expired %v", plan.Due(), plan.Expired())
	}
}

func TestTheLastWatermarkOfAStreamNamesNoTag(t *testing.T) {
	f := newTaggableFixture(t, map[string]string{"tag.automatic-creation": "watermark"})
	f.editJSON("snapshot/snapshot-3", "snapshot/snapshot-3", map[string]any{"watermark": int64(meta.BatchIdentifier)})
	if due := f.planTags().Due(); len(due) > 0 {
		t.Fatalf("got %v", due)
	}
}
