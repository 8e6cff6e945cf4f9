package daemon

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"maintd/host/internal/api"
	"maintd/host/internal/fault"
)

func TestAKeyThatAJobWouldIgnoreIsRefused(t *testing.T) {
	values := map[string]string{
		"branch": `"b"`, "planner": `"binpack"`, "options": `["dry-run=true"]`, "partitions": `"id=1"`, "where": `"id = 1"`,
		"case_sensitive": "true", "snapshot": `"1"`, "full": "true", "sort_by_table": "true", "sort": `"id"`, "zorder": `"id"`, "columns": "[]",
	}
	heeded := map[string]string{
		"compact": "branch planner partitions where snapshot full sort_by_table sort zorder", "compact-manifests": "branch",
		"analyze": "branch columns", "expire-partitions": "branch", "tags": "branch", "expire": "", "orphans": "", "repair": "", "check": "",
	}
	f := newFixture(t, "iceberg")
	f.add("t", 1)
	d := f.start()
	request := func(name, key string) (asked api.Request) {
		check(json.Unmarshal(fmt.Appendf(nil, `{"table": "lake.db.t", "job": %q, %q: %s}`, name, key, values[key]), &asked))
		return asked
	}
	isRefusal := func(_ any, err error) bool { return err != nil && fault.ClassOf(err) == fault.Usage }
	for name, keys := range heeded {
		for key := range values {
			refused := isRefusal(d.Trigger(t.Context(), request(name, key)))
			expect(t, name+" refuses "+key, refused, !slices.Contains(strings.Fields(keys), key))
		}
	}
	expect(t, "plan refuses another job", isRefusal(d.Plan(t.Context(), request("expire", "full"))), true)
	expect(t, "plan refuses columns", isRefusal(d.Plan(t.Context(), request("compact", "columns"))), true)
	expect(t, "inspect refuses where", isRefusal(d.Inspect(t.Context(), request("compact", "where"))), true)
	twice := api.Request{Table: "lake.db.t", Job: api.Expire, Options: []string{"older-than=30d", "older-than=0"}}
	expect(t, "an option that is given twice is refused", isRefusal(d.Trigger(t.Context(), twice)), true)
}
