package setup

import (
	"cmp"
	"context"
	"slices"

	"maintd/abi"
	"maintd/host/internal/config"
	"maintd/host/internal/strategy"
)

// Policy is a rule's policy, with the default one answering for the jobs that it
// does not mention. It is for one table, and one call at a time.
type Policy struct {
	own, fallback   *strategy.Plugin
	fallbackOptions map[string]string
	// unmentioned are the jobs that the last call left to the fallback.
	unmentioned []string
}

// Policy returns the policy of a table's rule, and the options for it.
func (s *Setup) Policy(ctx context.Context, rule config.Rule) (*Policy, map[string]string, error) {
	own, err := s.Plugin(ctx, cmp.Or(rule.Policy, DefaultPolicy))
	if err != nil {
		return nil, nil, err
	}
	policy, err := s.withFallback(ctx, own, rule)
	return policy, rule.Options[OptionsName(own)], err
}

func (s *Setup) withFallback(ctx context.Context, own *strategy.Plugin, rule config.Rule) (*Policy, error) {
	fallback, err := s.Plugin(ctx, DefaultPolicy)
	if err != nil {
		return nil, err
	}
	return &Policy{own: own, fallback: fallback, fallbackOptions: rule.Options[DefaultPolicy]}, nil
}

// Stats implements job.Policy.
func (p *Policy) Stats(ctx context.Context, request *abi.StatsRequest) (*abi.StatsReply, error) {
	reply, err := p.own.Stats(ctx, request)
	if err != nil || p.own == p.fallback {
		return reply, err
	}
	p.unmentioned = slices.DeleteFunc(slices.Clone(request.Jobs), func(name string) bool { return mentions(reply, name) })
	if len(p.unmentioned) == 0 {
		return reply, nil
	}
	rest := *request
	rest.Jobs, rest.Options = p.unmentioned, p.fallbackOptions
	more, err := p.fallback.Stats(ctx, &rest)
	if err != nil {
		return nil, err
	}
	reply.Due = append(reply.Due, more.Due...)
	reply.NotDue = append(reply.NotDue, more.NotDue...)
	if more.WakeAtMs > 0 && (reply.WakeAtMs == 0 || more.WakeAtMs < reply.WakeAtMs) {
		reply.WakeAtMs = more.WakeAtMs
	}
	return reply, nil
}

// AnsweredFor returns the plugin that gave the last verdict on a job.
func (p *Policy) AnsweredFor(job string) *strategy.Plugin {
	if slices.Contains(p.unmentioned, job) {
		return p.fallback
	}
	return p.own
}

func mentions(reply *abi.StatsReply, job string) bool {
	return slices.ContainsFunc(reply.Due, func(due abi.DueJob) bool { return due.Job == job }) ||
		slices.ContainsFunc(reply.NotDue, func(notDue abi.NotDueJob) bool { return notDue.Job == job })
}
