package daemon

import (
	"testing"

	"maintd/host/internal/job"
	"maintd/host/internal/job/inspect"
	"maintd/host/internal/service/api"
)

// skipsAll is a rule under which binpack finds nothing in what is due.
const skipsAll = "options.binpack.max-file-group-input-files = 1"

func TestWorkThatIsDueAndSkippedBlocksTheTable(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.configure(skipsAll)
		f.add("t", 6)
		d := f.start()
		expect(t, "jobs", d.cycle(), "t nothing_to_do")
		expectText(t, "the job's reason", must(d.Job(t.Context(), 1)).IdleReason, "6 files left alone (too_few_files)")
		expect(t, "jobs on the same work", d.cycle(), "")
		d.stop()

		d = f.start()
		expect(t, "jobs after a restart", d.cycle(), "")
		shown := d.shown("t")
		expect(t, "state", shown.State, api.Blocked)
		expectText(t, "why", shown.Why, "too_few_files")
		expectText(t, "next step", shown.NextStep, "maintd compact lake.db.t --dry-run")
		f.add("t", 1)
		expect(t, "jobs after a commit", d.cycle(), "t nothing_to_do")
		d.stop()

		f.configure()
		d = f.start()
		expect(t, "jobs without the cause", d.cycle(), "t done")
		d.round()
		expect(t, "state at last", d.shown("t").State, api.Healthy)
	})
}

func TestAnUnsupportedTableIsKnownAtTheFirstLook(t *testing.T) {
	f := newFixture(t, "paimon")
	f.add("tidy", 1)
	f.add("due", 6)
	for _, name := range []string{"tidy", "due"} {
		f.setPaimonOptions(name, map[string]string{"file.format": "orc", "clustering.incremental": "true"})
	}
	d := f.start()
	round := d.RunOnce(t.Context(), false)
	expect(t, "jobs", len(round.Jobs)+len(round.Due), 0)
	expect(t, "failures", len(round.Failures), 0)
	expect(t, "tables that need attention", len(round.Attention), 2)
	for _, table := range round.Attention {
		expect(t, "state", table.State, api.Unsupported)
		expectText(t, "why", table.Why, "file.format=orc")
		expectText(t, "why", table.Why, "incremental clustering")
	}
	d.stop()

	f.setPaimonOptions("due", map[string]string{"file.format": "parquet", "clustering.incremental": "false"})
	expect(t, "jobs once the options are off", f.start().cycle(), "due done")
}

func TestAGrowingBacklogShowsAsBehind(t *testing.T) {
	f := newFixture(t, "iceberg")
	f.configure("limits.bytes_per_hour = 1")
	f.add("t", 6)
	d := f.start()
	expect(t, "jobs", d.cycle(), "t done") // The smallest gain passes the limit.
	f.add("t", 6)
	for range growingLooks - 1 {
		expect(t, "jobs with no budget left", d.cycle(), "")
		expect(t, "state", d.shown("t").State, api.Held)
		f.add("t", 3)
	}
	d.round()
	shown := d.shown("t")
	expect(t, "state", shown.State, api.Behind)
	expectText(t, "next step", shown.NextStep, "bytes_per_hour")

	must(d.Trigger(t.Context(), job.Request{Table: "lake.db.t", Job: "compact"}))
	expect(t, "a user's job", d.work(), "t done")
	d.round()
	expect(t, "state after it", d.shown("t").State, api.Healthy)
}

func TestInspectADryRunAndTheDaemonAgree(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		for _, c := range []struct {
			rule   string
			isDue  bool
			target int64
		}{
			{`options.binpack.target-file-size-bytes = "64MiB"`, false, 64 << 20},
			{"options.threshold.min-input-files = 3", true, 0},
			{"options.binpack.min-input-files = 3", true, 0},
			{`options.threshold.cold-after = "0s"`, true, 0},
			{"options.compact.full = true", true, 0},
			{`options.threshold.full-after = "1ms"`, true, 0},
			{"planner = \"sizetiered\"\noptions.threshold.cold-after = \"0s\"", true, 0},
			{"options.compact = { full = true, where = \"id < 2\" }", true, 0},
		} {
			f := unobserved(t, f.format)
			f.configure(`jobs = ["compact"]`, c.rule)
			f.add("t", 3)
			d := f.start()
			health := must(d.Query(t.Context(), job.Request{Table: "lake.db.t", Job: "inspect"})).(*inspect.Health)
			dry := d.RunOnce(t.Context(), true)
			detail := must(d.Table(t.Context(), "lake.db.t"))
			verdict := detail.Verdicts[0]
			expect(t, c.rule+": due", verdict.Due, c.isDue)
			expect(t, c.rule+": inspect's reason", append(health.Due, health.NotDue...)[0].Reason, verdict.Reason)
			expect(t, c.rule+": the page's target size", detail.TargetFileSize, health.TargetFileSize)
			if !c.isDue {
				expect(t, c.rule+": due in a dry run", len(dry.Due), 0)
				expect(t, c.rule+": target size", health.TargetFileSize, c.target)
				continue
			}
			expect(t, c.rule+": the dry run's plan", dry.Due[0].Plan.Summary(), health.Due[0].Plan)
			expect(t, c.rule+": jobs", d.cycle(), "t done")
			expect(t, c.rule+": files", len(f.live("t")), 3-len(dry.Due[0].Plan.Groups[0].Files)+1)
			d.cycle()
			d.round()
			expect(t, c.rule+": state", d.shown("t").State, api.Healthy)
		}
	})
}
