package strategy

import (
	"cmp"
	"context"
	"slices"

	"maintd/abi"
)

// Policy is a rule's policy, with the default one answering for the jobs and the waits
// that it does not mention. It is for one table, and one call at a time.
type Policy struct {
	// Own is the plugin that the rule names, and Fallback the default policy.
	Own, Fallback   *Plugin
	fallbackOptions map[string]string
	// unmentioned are the jobs that the last call left to the fallback.
	unmentioned []string
}

// Policy opens the policy of a name, or the default one if the name is empty.
func (l *Library) Policy(ctx context.Context, name string, fallbackOptions map[string]string) (*Policy, error) {
	own, err := l.Open(ctx, cmp.Or(name, DefaultPolicy))
	if err != nil {
		return nil, err
	}
	fallback, err := l.Open(ctx, DefaultPolicy)
	if err != nil {
		return nil, err
	}
	return &Policy{Own: own, Fallback: fallback, fallbackOptions: fallbackOptions}, nil
}

// Stats asks which jobs are due.
func (p *Policy) Stats(ctx context.Context, request *abi.StatsRequest) (*abi.StatsReply, error) {
	reply, err := p.Own.Stats(ctx, request)
	if err != nil || p.Own == p.Fallback {
		return reply, err
	}
	p.unmentioned = slices.DeleteFunc(slices.Clone(request.Jobs), func(name string) bool { return mentions(reply, name) })
	// A wait that the rule sets wins over the policy's own.
	if _, isSet := p.fallbackOptions["quiet-for"]; isSet {
		reply.QuietForMs = nil
	}
	if _, isSet := p.fallbackOptions["branch-wait"]; isSet {
		reply.BranchWaitMs = nil
	}
	lacksWaits := len(reply.Due) > 0 && (reply.QuietForMs == nil || reply.BranchWaitMs == nil)
	if len(p.unmentioned) == 0 && !lacksWaits {
		return reply, nil
	}
	rest := *request
	rest.Jobs, rest.Options = p.unmentioned, p.fallbackOptions
	more, err := p.Fallback.Stats(ctx, &rest)
	if err != nil {
		return nil, err
	}
	reply.QuietForMs = cmp.Or(reply.QuietForMs, more.QuietForMs)
	reply.BranchWaitMs = cmp.Or(reply.BranchWaitMs, more.BranchWaitMs)
	reply.Due = append(reply.Due, more.Due...)
	reply.NotDue = append(reply.NotDue, more.NotDue...)
	if more.WakeAtMs > 0 && (reply.WakeAtMs == 0 || more.WakeAtMs < reply.WakeAtMs) {
		reply.WakeAtMs = more.WakeAtMs
	}
	return reply, nil
}

// AnsweredFor returns the plugin that gave the last verdict on a job.
func (p *Policy) AnsweredFor(job string) *Plugin {
	if slices.Contains(p.unmentioned, job) {
		return p.Fallback
	}
	return p.Own
}

func mentions(reply *abi.StatsReply, job string) bool {
	return slices.ContainsFunc(reply.Due, func(due abi.DueJob) bool { return due.Job == job }) ||
		slices.ContainsFunc(reply.NotDue, func(notDue abi.NotDueJob) bool { return notDue.Job == job })
}
