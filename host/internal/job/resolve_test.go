package job_test

import (
	"encoding/json"
	"testing"

	"maintd/host/internal/job"
	"maintd/host/internal/job/cleanup"
	"maintd/host/internal/job/compact"
	"maintd/host/internal/plugin/strategy"
)

func TestAnOptionComesFromTheRequestThenTheRuleThenTheDefault(t *testing.T) {
	rules := job.Settings{
		"options.expire.older-than":  {Value: "30d", Source: "rules[1]"},
		"options.expire.retain-last": {Value: "9", Source: "rules[2]"},
		"options.expire.trash":       {Value: "true", Source: "rules[2]"},
		"options.orphans.trash-in":   {Value: "data", Source: "rules[2]"},
	}
	request := job.Request{Flags: map[string]string{"no-trash": "true"}, Options: []string{"retain-last=2"}}
	order := must(cleanup.ExpireJob.Resolve(t.Context(), request, job.Target{}, rules, nil))

	var arrived job.Order
	if err := json.Unmarshal(must(json.Marshal(order)), &arrived); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]job.Setting{
		"retain-last": {Value: "2", Source: job.FromRequest}, "trash": {Value: "false", Source: job.FromRequest},
		"older-than": {Value: "30d", Source: "rules[1]"}, "trash-in": {Value: "table", Source: job.FromDefault},
	} {
		if got := arrived.Options[name]; got != want {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}

func TestRewriteAllForcesARewriteOnlyFromARequest(t *testing.T) {
	plugins := strategy.NewLibrary(nil, nil, nil)
	forces := func(request job.Request, rules job.Settings) bool {
		order := must(compact.Job.Resolve(t.Context(), request, job.Target{}, rules, plugins))
		return must(compact.RequestOf(t.Context(), order, plugins)).Force
	}
	if !forces(job.Request{Options: []string{"rewrite-all=true"}}, nil) {
		t.Error("a request's rewrite-all does not force")
	}
	if forces(job.Request{}, job.Settings{"options.binpack.rewrite-all": {Value: "true", Source: "rules[1]"}}) {
		t.Error("a rule's rewrite-all forces")
	}
}
