package iceberg

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/table"
)

func (f *fixture) head() *meta.Snapshot { return f.metadata().Head("main") }

func (f *fixture) expectUnchecked(want int) {
	f.Helper()
	current := f.metadata()
	if got := len(current.UncheckedRewrites(current.Head("main"))); got != want {
		f.Fatalf("%d rewrites are unchecked, want %d", got, want)
	}
}

// keepOnlyHead takes the other snapshots out of the metadata, as an expiry does.
func (f *fixture) keepOnlyHead() {
	f.edit(func(d object) {
		for _, key := range []string{"snapshots", "snapshot-log"} {
			all := d[key].([]any)
			d[key] = all[len(all)-1:]
		}
	})
}

// manifestOfDrop is the one in which the head lists the deletes that it has dropped.
func (f *fixture) manifestOfDrop() string {
	files := f.scan().List.Files
	return files[slices.IndexFunc(files, func(m *manifest.File) bool { return m.HasDeletes && m.DeletedFiles > 0 })].Location
}

// lose removes or damages a file.
func (f *fixture) lose(location string, isDamaged bool) (putBack func()) {
	content := must(os.ReadFile(location))
	f.check(os.Remove(location))
	if isDamaged {
		f.check(os.WriteFile(location, content[:10], 0o600))
	}
	return func() { f.check(os.WriteFile(location, content, 0o600)) }
}

func TestARepairRestoresWhatALossLeaves(t *testing.T) {
	for name, c := range map[string]struct{ isList, isDamaged bool }{
		"missing list": {true, false}, "damaged list": {true, true}, "missing manifest": {false, false}, "damaged manifest": {false, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, nil)
			first, second := f.beginRival(1), f.beginRival(3)
			f.deleteKeys(1)
			f.check(f.commit(f.settleEach()))
			lost := f.manifestOfDrop()
			if c.isList {
				lost = f.head().ManifestList
			}
			f.deleteKeys(3)
			f.check(f.commit(f.settleEach()))
			first.commit()
			second.commit()
			f.expectOverlap(true) // The repair must not rely on what this has read.
			putBack := f.lose(lost, c.isDamaged)

			repair := must(f.repair())
			if repair == nil || repair.DeleteFiles != 1 || !strings.Contains(strings.Join(repair.Warnings, "\n"), "cannot read 1 metadata file") {
				t.Fatalf("the repair reports %+v, want one delete file and a warning of the loss", repair)
			}
			f.expectIDs(1)
			f.expectOverlap(false)
			f.check(f.commit(f.settleEach()))
			f.expectUnchecked(2)

			putBack()
			f.expectOverlap(true)
			must(f.repair())
			f.expectIDs()
			f.expectUnchecked(0)
		})
	}
}

func TestNoCompactionVouchesForAnUnreadableRewrite(t *testing.T) {
	withMissedDeletes(t, func(f *fixture, rival, _ *rivalRewrite) {
		rival.commit()
		list := f.head().ManifestList
		f.append("a")
		f.deleteKeys(5)
		putBack := f.lose(list, false)
		f.check(f.commit(f.settleEach()))
		f.expectUnchecked(1)

		putBack()
		must(f.repair())
		f.expectIDs()
	})
}

func TestAPendingOverlapIsReadOnce(t *testing.T) {
	withMissedDeletes(t, func(f *fixture, rival, _ *rivalRewrite) {
		rival.commit()
		repairer := f.repairer()
		first := must(repairer.Overlap(f.Context()))
		before := len(f.faulty.Calls())
		second := must(repairer.Overlap(f.Context()))
		if requests := len(f.faulty.Calls()) - before; first == "" || second != first || requests != 0 {
			f.Errorf("found %q, and then %q with %d requests; want the same overlap with none", first, second, requests)
		}
	})
}

func TestARivalOutlastsItsSnapshot(t *testing.T) {
	f := newFixture(t, nil)
	f.deleteKeys(100)
	f.beginRival(1).commit()
	want := f.head().Describe()
	for range 2 {
		f.append("a")
		f.check(f.commit(f.prepare()))
		f.keepOnlyHead()
		if got := f.repairer().RivalRewrite(want.Time); got == nil || got.ID != want.ID || !got.Time.Equal(want.Time) {
			t.Fatalf("the rival is %+v, want %+v", got, want)
		}
	}
	if f.repairer().RivalRewrite(want.Time.Add(time.Millisecond)) != nil {
		t.Error("a rewrite before the window counts")
	}

	f.editSummary(func(summary object) { summary["maintd.rival-rewrite"] = "7@1000" })
	f.append("a")
	if note := f.head().Summary["maintd.rival-rewrite"]; note != "" {
		t.Errorf("a rewrite of 1970 is passed on as %q", note)
	}
}

func TestWhichReplaceWithoutTotalsIsARival(t *testing.T) {
	for _, c := range []struct {
		figures map[string]string
		want    bool
	}{
		{map[string]string{}, true},
		{map[string]string{"changed-partition-count": "1", "deleted-data-files": "2"}, true},
		{map[string]string{"changed-partition-count": "1", "removed-position-delete-files": "2"}, false},
		{map[string]string{"manifests-created": "1"}, false},
	} {
		c.figures["operation"] = "replace"
		if got := (&meta.Snapshot{Summary: c.figures}).IsRivalRewrite(); got != c.want {
			t.Errorf("%v is a rival: %t, want %t", c.figures, got, c.want)
		}
	}
}

func TestARepairDoesNotHideAStaleWriter(t *testing.T) {
	f := newFixture(t, nil)
	rival := f.beginRival(1)
	f.deleteKeys(1)
	f.editSummary(func(summary object) {
		summary["engine-name"], summary["flink.max-committed-checkpoint-id"] = "flink", "1"
		summary["operation"], summary["added-equality-delete-files"] = "overwrite", "1"
	})
	f.check(f.commit(f.settleEach()))
	rival.commit()
	must(f.repair())
	f.edit(func(d object) {
		d["partition-specs"] = append(d["partition-specs"].([]any), object{"spec-id": 1, "fields": []any{}})
		d["default-spec-id"] = 1
	})

	s := f.scan()
	unit := &s.Units()[0]
	group := table.Group{Unit: unit, Files: unit.Files}
	prepared := must(must(f.table().NewCompaction(t.Context(), s)).Prepare(group))
	if prepared.SkipReason == nil || prepared.SkipReason.Code != "stale_writer" {
		t.Errorf("the group is prepared as %+v, want the skip stale_writer", prepared)
	}
}
