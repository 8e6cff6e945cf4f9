package setup

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"maintd/host/internal/job"
	"maintd/host/internal/job/compact"
	"maintd/host/internal/service/catalogs"
	"maintd/host/internal/service/config"
)

// withRule returns a setup whose first rule, for every table, has these lines.
func withRule(t *testing.T, lines string) *Setup {
	t.Helper()
	path := filepath.Join(t.TempDir(), "maintd.toml")
	if err := os.WriteFile(path, []byte("[[rules]]\ntables = \"*\"\n"+lines), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := config.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	s := New(c, catalogs.Formats(), slog.New(slog.DiscardHandler))
	t.Cleanup(func() { _ = s.Close() })
	return s
}

const secondRule = "\n[[rules]]\ntables = \"*.db.*\"\n"

func TestConfigCheckRefusesValuesThatNoTableWouldTake(t *testing.T) {
	for lines, want := range map[string]string{
		`options.expire.older-than = "1M"`:         "ambiguous",
		`options.orphans.trash-grace = "1M"`:       "ambiguous",
		`options.threshold.expire-interval = "1M"`: "ambiguous",
		`options.expire.retain-last = 0`:           "retain-last",
		`options.expire.override-table = "yes"`:    "override-table",
		`options.compact.memory-limit = "1PiB"`:    "above limits.memory",
		`options.expire.dry-run = true`:            "--dry-run",
		`options.compact.partitions = "id=1"`:      "--partitions",
		`options.compact.where = "id ="`:           "--where",
		`options.repair.mode = "all"`:              "mode",

		`options.binpack = { min-file-size-bytes = "600m", max-file-size-bytes = "100m" }`: "file-size-bytes",
		`options.binpack.target-file-size-bytes = 0`:                                       "at least 1",
		`options.binpack.target-file-size-bytes = -5`:                                      "not a size",
		`options.binpack.rewrite-job-order = "sideways"`:                                   "sideways",
		`options.binpack.rewrite-all = "yes"`:                                              "neither true nor false",
		`options.sizetiered.whole-buckets = "sometimes"`:                                   "sometimes",
		`options.sizetiered."compaction.offpeak.start.hour" = 25`:                          "start.hour",
		`options.threshold.small-file-ratio = 70`:                                          "from 0 to 1",
		`options.threshold.check-interval = "0s"`:                                          "check-interval",

		`options.binpack.min-file-size-bytes = "100m"` + secondRule + `options.binpack.target-file-size-bytes = "50m"`: "together",
		"branch = \"dev\"\njobs = [\"expire\"]": "cannot be limited to a branch",
	} {
		if err := withRule(t, lines).Check(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", lines, err, want)
		}
	}
}

func TestConfigCheckTakesValuesThatSuitSomeTable(t *testing.T) {
	for _, lines := range []string{
		`options.binpack.min-file-size-bytes = "1g"`,
		`options.binpack.max-file-size-bytes = "100m"`,
		`options.binpack = { min-file-size-bytes = "10m", max-file-size-bytes = "20m" }`,
		`options.binpack.output-spec-id = 3`,
		`options.sizetiered.target-file-size = "1M"`,
		`jobs = ["expire"]` + secondRule + `branch = "dev"`,
	} {
		if err := withRule(t, lines).Check(t.Context()); err != nil {
			t.Errorf("%s: got %v, want no error", lines, err)
		}
	}
}

func TestAWorkerWithAnotherPlannerOfTheSameNameRefusesTheOrder(t *testing.T) {
	const plugin = "planner = \"own\"\n[plugins.own]\nbuiltin = "
	daemon := withRule(t, plugin+`"binpack"`)
	order, err := compact.Job.Resolve(t.Context(), job.Request{}, job.Target{}, daemon.Config.SettingsFor("lake.db.t"), daemon.Plugins)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := compact.RequestOf(t.Context(), order, withRule(t, plugin+`"binpack"`).Plugins); err != nil {
		t.Errorf("with the same planner: got %v, want no error", err)
	}
	if _, err := compact.RequestOf(t.Context(), order, withRule(t, plugin+`"sizetiered"`).Plugins); err == nil {
		t.Error("with another planner: got no error, want a refusal")
	}
}
