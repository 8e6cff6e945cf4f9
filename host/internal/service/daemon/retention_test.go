package daemon

import (
	"testing"
	"time"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/job"
	"maintd/host/internal/service/catalogs"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// withHistory makes the table t, with twelve snapshots.
func (f *fixture) withHistory(properties map[string]string) {
	f.appenders["t"] = must(catalogs.Formats()[f.format].CreateSample(f.Context(), store.New(nil), f.location("t"), table.Sample{
		Schema:     schema.Schema{{ID: 1, Name: "id", Type: schema.Type{Kind: schema.Int64}, Required: true}},
		Properties: properties,
	}))
	for range 12 {
		f.add("t", 1)
	}
	time.Sleep(2 * time.Millisecond) // so that each is older than 1 ms
}

func TestTheLongerRetentionOfTableAndRuleWins(t *testing.T) {
	// Each format passes over the other's properties.
	ninetyDays := map[string]string{"snapshot.time-retained": "90 d", "history.expire.max-snapshot-age-ms": "7776000000"}
	oneMs := map[string]string{"snapshot.time-retained": "1 ms", "history.expire.max-snapshot-age-ms": "1"}
	five := map[string]string{"snapshot.num-retained.min": "5", "history.expire.min-snapshots-to-keep": "5"}
	const short = `older-than = "0", retain-last = 2`
	for name, c := range map[string]struct {
		properties map[string]string
		rule       string
		typed      []string
		kept       int
	}{
		"the table's age":               {ninetyDays, short, nil, 12},
		"the table's count":             {five, short, nil, 5},
		"the rule's age":                {oneMs, `older-than = "1d", retain-last = 2`, nil, 12},
		"the rule's count":              {five, `older-than = "0", retain-last = 7`, nil, 7},
		"a default is not the table's":  {nil, short, nil, 2},
		"override-table, for the age":   {ninetyDays, short + ", override-table = true", nil, 2},
		"override-table, for the count": {five, short + ", override-table = true", nil, 2},
		"a typed age":                   {ninetyDays, short, []string{"older-than=0"}, 2},
		"a typed count":                 {five, short, []string{"retain-last=3"}, 3},
		"a typed age leaves the count":  {five, short, []string{"older-than=0"}, 5},
		"a typed age that yields":       {ninetyDays, short, []string{"older-than=0", "override-table=false"}, 12},
	} {
		t.Run(name, func(t *testing.T) {
			eachFormat(t, func(t *testing.T, f *fixture) {
				f.withHistory(c.properties)
				f.configure(`jobs = ["expire"]`, `options.expire = { writer-grace = "1ms", `+c.rule+` }`)
				d := f.start()
				if c.typed == nil {
					d.round()
				} else {
					must(d.Trigger(t.Context(), job.Request{Table: "lake.db.t", Job: "expire", Options: c.typed}))
				}
				d.work()
				expect(t, "the job's error", must(d.Job(t.Context(), 1)).Error, nil)
				expect(t, "snapshots", f.snapshots("t"), c.kept)
			})
		})
	}
}

func TestAPaimonTablesMaximumCountHoldsOnlyBeyondTheRulesAge(t *testing.T) {
	for age, kept := range map[string]int{"1d": 12, "1ms": 4} {
		t.Run(age, func(t *testing.T) {
			f := newFixture(t, "paimon")
			f.withHistory(map[string]string{"snapshot.time-retained": "90 d", "snapshot.num-retained.min": "1", "snapshot.num-retained.max": "4"})
			f.configure(`jobs = ["expire"]`, `options.expire = { writer-grace = "1ms", older-than = "`+age+`" }`)
			f.start().cycle()
			expect(t, "snapshots", f.snapshots("t"), kept)
		})
	}
}
