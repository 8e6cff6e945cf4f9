package daemon

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// declareKey makes a sample look like a primary-key table with all its files at level 0.
// That is enough to schedule a compaction, but not to merge the files.
func (f *fixture) declareKey(name string, options map[string]string) {
	location := filepath.Join(f.location(name), "schema", "schema-0")
	var schema map[string]any
	check(json.Unmarshal(must(os.ReadFile(location)), &schema))
	schema["primaryKeys"] = []string{"id"}
	check(os.WriteFile(location, must(json.Marshal(schema)), 0o600))
	f.setPaimonOptions(name, map[string]string{"bucket": "1", "write-only": "true"})
	f.setPaimonOptions(name, options)
}

// nextRun returns the job that would start now.
func (d *driven) nextRun(t *testing.T) *run {
	t.Helper()
	d.mu.Lock()
	defer d.mu.Unlock()
	r := d.next(time.Now())
	if r == nil {
		t.Fatal("no job can start")
	}
	return r
}

func TestAnUrgentJobLooksForRivalsUnlessTheDaemonHas(t *testing.T) {
	for name, c := range map[string]struct {
		options   map[string]string
		isChecked bool
	}{
		"urgent by the rule alone": {nil, false},
		"a look-up table":          {map[string]string{"changelog-producer": "lookup"}, true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "paimon")
			f.configure(`options.threshold.lookup-compact = "radical"`, `jobs = ["compact"]`)
			f.add("t", 2)
			f.declareKey("t", c.options)
			d := f.serving()
			d.round()
			r := d.nextRun(t)
			expect(t, "urgent", r.isUrgent(), true)
			expect(t, "the job skips its own search", r.request.RivalsChecked, c.isChecked)
		})
	}
}

func TestACompactionThatCouldKeepRowsInvisibleDoesNotWaitBeforeItsCommit(t *testing.T) {
	for name, c := range map[string]struct {
		options  map[string]string
		quietFor time.Duration
	}{
		"level 0 is invisible":           {map[string]string{"changelog-producer": "lookup"}, 0},
		"all below the top is invisible": {map[string]string{"changelog-producer": "full-compaction"}, 0},
		"all rows are visible":           {map[string]string{"compaction.force-up-level-0": "true"}, 15 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "paimon")
			// The rule makes the compaction an ordinary one.
			f.configure(`options.threshold.lookup-compact = "off"`, `jobs = ["compact"]`,
				`options.threshold."full-compaction.delta-commits" = 100`)
			for range 6 {
				f.add("t", 1)
			}
			f.declareKey("t", c.options)
			d := f.serving()
			d.round()
			expectText(t, "why it does not start yet", d.shown("t").Why, "quiet for 15 minutes")

			d.tables["lake.db.t"].dueCompaction().wait = nil
			r := d.nextRun(t)
			expect(t, "urgent", r.isUrgent(), false)
			expect(t, "the quiet that its commit needs", r.request.Yield.QuietFor, c.quietFor)
			expect(t, "its wait for a branch", r.request.Yield.BranchWait, 6*time.Hour)
		})
	}
}
