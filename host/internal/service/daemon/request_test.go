package daemon

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/job"
	"maintd/host/internal/service/api"
	"maintd/host/internal/service/web"
)

func TestAKeyThatAJobWouldIgnoreIsRefused(t *testing.T) {
	values := map[string]string{
		"branch": `"b"`, "planner": `"binpack"`, "options": `["dry-run=true"]`, "partitions": `"id=1"`, "where": `"id = 1"`,
		"case_sensitive": "true", "snapshot": `"1"`, "full": "true", "sort_by_table": "true", "sort": `"id"`, "zorder": `"id"`, "columns": "[]",
		"dry_run": "true", "drop_missing": "true", "record": `"f"`, "retain_last": "3",
	}
	heeded := map[string]string{
		"compact": "branch planner partitions where snapshot full sort_by_table sort zorder dry_run", "compact-manifests": "branch dry_run",
		"analyze": "branch columns dry_run", "expire-partitions": "branch dry_run", "tags": "branch dry_run",
		"expire": "dry_run retain_last", "orphans": "dry_run", "repair": "dry_run", "check": "",
	}
	f := newFixture(t, "iceberg")
	f.add("t", 1)
	d := f.start()
	server := must(web.Listen(d.Daemon, web.Settings{Address: "127.0.0.1:0", Log: d.log}))
	defer server.Close()
	isRefused := func(route, name, key, value string) bool {
		body := fmt.Sprintf(`{"table": "lake.db.t", "job": %q, %q: %s}`, name, key, value)
		answer := must(http.Post(server.URL()+"/api/v1/"+route, "application/json", strings.NewReader(body)))
		defer answer.Body.Close()
		return answer.StatusCode == http.StatusBadRequest
	}
	for name, keys := range heeded {
		for key, value := range values {
			expect(t, name+" refuses "+key, isRefused("jobs", name, key, value), !slices.Contains(strings.Fields(keys), key))
		}
	}
	expect(t, "plan refuses another job", isRefused("plan", "expire", "full", "true"), true)
	expect(t, "plan refuses columns", isRefused("plan", "compact", "columns", "[]"), true)
	expect(t, "inspect refuses where", isRefused("inspect", "compact", "where", `"id = 1"`), true)
	expect(t, "an option that is given twice is refused", isRefused("jobs", "expire", "options", `["older-than=30d", "older-than=0"]`), true)
	expect(t, "a job that runs only as a command is refused", isRefused("jobs", "empty-trash", "dry_run", "true"), true)
	for key, nothing := range map[string]string{"full": "false", "branch": `""`, "where": "null", "options": "[]"} {
		expect(t, "expire refuses a "+key+" that asks for nothing", isRefused("jobs", "expire", key, nothing), false)
	}
}

func TestADryRunChangesNothingAndIsNoRunToThePolicy(t *testing.T) {
	f := newFixture(t, "iceberg")
	f.add("t", 8)
	d := f.start()
	asked := must(d.Trigger(t.Context(), job.Request{Table: "lake.db.t", Job: "compact", Flags: map[string]string{"dry-run": "true"}}))
	round := d.RunOnce(t.Context(), false)
	dry := must(d.Job(t.Context(), asked.ID))
	expect(t, "the dry run's state", dry.State, api.NothingToDo)
	expect(t, "it has a plan with a group", bytes.Contains(dry.Result, []byte(`"expected_output_files"`)), true)
	expect(t, "the jobs of the round", len(round.Jobs), 2)
	expect(t, "the files that the policy's job removed afterwards", round.Jobs[len(round.Jobs)-1].FilesRemoved, 8)
}

func TestAJobsMemoryLimitIsWithinTheDaemons(t *testing.T) {
	f := newFixture(t, "iceberg")
	f.add("t", 8)
	d := f.start()
	limited := func(limit string) job.Request {
		return job.Request{Table: "lake.db.t", Job: "compact", Options: []string{"memory-limit=" + limit}}
	}
	_, err := d.Trigger(t.Context(), limited("1PiB"))
	expect(t, "more than the daemon has is refused", fault.ClassOf(err), fault.Usage)
	asked := must(d.Trigger(t.Context(), limited("1KiB")))
	d.RunOnce(t.Context(), false)
	failure := must(d.Job(t.Context(), asked.ID)).Error
	expect(t, "too little fails the job", failure != nil && strings.Contains(failure.Message, "of memory"), true)
	expect(t, "the memory that is still reserved", d.Status().MemoryUsed, 0)
}

func TestCancellingADryRunDoesNotHoldTheTableBack(t *testing.T) {
	f := newFixture(t, "iceberg")
	f.add("t", 8)
	d := f.start()
	asked := must(d.Trigger(t.Context(), job.Request{Table: "lake.db.t", Job: "compact", Flags: map[string]string{"dry-run": "true"}}))
	must(d.Cancel(t.Context(), asked.ID))
	expect(t, "the jobs of the next round", len(d.RunOnce(t.Context(), false).Jobs), 1)
}
