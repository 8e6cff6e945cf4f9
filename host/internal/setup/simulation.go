package setup

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"maintd/abi"
	"maintd/host/internal/api"
	"maintd/host/internal/catalogs"
	"maintd/host/internal/config"
	"maintd/host/internal/fault"
	"maintd/host/internal/job"
	"maintd/host/internal/simulate"
	"maintd/host/internal/strategy"
	"maintd/host/internal/text"
)

const mostStrategies = 12

var labelled = regexp.MustCompile(`^([\pL\pN_-]{1,64})=(.+)$`)

// contender is a planner or a policy, as [label=]name, with its options.
type contender struct {
	label   string
	plugin  *strategy.Plugin // nil for simulate.Always
	options map[string]string
}

// Strategies pairs each planner with each policy. The table is nil for a synthetic
// ingest; its rule supplies whatever is not asked for.
func (s *Setup) Strategies(ctx context.Context, t *catalogs.Resolved, branch string, plannerNames, policyNames, options []string) ([]simulate.Strategy, error) {
	var rule config.Rule
	usual := AppendPlanner
	if t != nil {
		rule = s.Config.RuleFor(t.Name)
	}
	if t != nil && len(plannerNames) == 0 {
		planner, err := s.Planner(ctx, *t, api.Request{Branch: branch})
		if err != nil {
			return nil, err
		}
		usual = planner.Name()
	}
	if pairs := max(1, len(plannerNames)) * max(1, len(policyNames)); pairs > mostStrategies {
		return nil, fault.Usagef("that is %d pairs of planner and policy, and the limit is %d", pairs, mostStrategies)
	}
	planners, err := s.contenders(ctx, abi.Planner, plannerNames, usual)
	if err != nil {
		return nil, err
	}
	policies, err := s.contenders(ctx, abi.Policy, policyNames, cmp.Or(rule.Policy, DefaultPolicy))
	if err != nil {
		return nil, err
	}
	jobOptions, err := shareOptions(options, slices.Concat(planners, policies))
	if err != nil {
		return nil, err
	}
	var strategies []simulate.Strategy
	for _, planner := range planners {
		for _, policy := range policies {
			pair := simulate.Strategy{Planner: planner.label, Policy: policy.label, Compact: job.CompactRequest{MaxBytes: rule.MaxJobBytes}}
			if err := chooseOptions(&pair.Compact, planner.plugin, rule, flagOptions{planner.options, jobOptions}); err != nil {
				return nil, err
			}
			if policy.plugin != nil {
				asInDaemon, err := s.withFallback(ctx, policy.plugin, rule)
				if err != nil {
					return nil, err
				}
				pair.Assess = job.AssessRequest{Policy: asInDaemon, Options: overlay(rule.Options[OptionsName(policy.plugin)], policy.options), Jobs: []string{api.Compact}}
				pair.Assess.TargetFileSize, _ = text.ParseSize(pair.Compact.PlannerOptions["target-file-size-bytes"]) // zero if there is none
				if err := policy.plugin.CheckOptions(pair.Assess.Options); err != nil {
					return nil, err
				}
			}
			strategies = append(strategies, pair)
		}
	}
	return strategies, nil
}

func (s *Setup) contenders(ctx context.Context, kind abi.Kind, names []string, usual string) (all []contender, err error) {
	if len(names) == 0 {
		names = []string{usual}
	}
	for _, name := range names {
		c := contender{label: name, options: map[string]string{}}
		if m := labelled.FindStringSubmatch(name); m != nil {
			c.label, name = m[1], m[2]
		}
		if slices.ContainsFunc(all, func(other contender) bool { return other.label == c.label }) {
			return nil, fault.Usagef("--%s %s is given twice; label one, as in --%s other=%s -o other:key=value", kind, c.label, kind, name)
		}
		if _, configured := s.Config.Plugins[name]; kind != abi.Policy || name != simulate.Always || configured {
			if c.plugin, err = s.Plugin(ctx, name); err != nil {
				return nil, err
			}
			if !slices.Contains(c.plugin.Describe().Kinds, kind) {
				return nil, fault.Usagef("--%s %s: that plugin is not a %s", kind, name, kind)
			}
		}
		all = append(all, c)
	}
	return all, nil
}

// shareOptions gives each [name:]key=value to those that it is for, and returns the
// job's. A label beats a plugin's name, and that beats no name.
func shareOptions(flags []string, all []contender) (map[string]string, error) {
	jobOptions, ranks := map[string]string{}, make([]map[string]int, len(all))
	all = slices.DeleteFunc(all, func(c contender) bool { return c.plugin == nil })
	for _, flag := range flags {
		key, value, ok := strings.Cut(flag, "=")
		if !ok {
			return nil, fault.Usagef("-o %s: write key=value", flag)
		}
		owner, key := cutOwner(strings.TrimSpace(key))
		taken := owner == api.Compact || owner == "" && slices.Contains(job.CompactOptionNames(), key)
		if taken {
			jobOptions[key] = value
		}
		for i, c := range all {
			if ranks[i] == nil {
				ranks[i] = map[string]int{}
			}
			if rank := c.claim(owner, key); rank > 0 {
				if taken = true; rank >= ranks[i][key] {
					c.options[key], ranks[i][key] = value, rank
				}
			}
		}
		if !taken {
			return nil, unclaimed(flag, owner, key, all)
		}
	}
	return jobOptions, nil
}

// claim is higher the more exactly an option names the contender, and 0 if it is not for it.
func (c contender) claim(owner, key string) int {
	switch {
	case owner == c.label:
		return 3
	case owner == c.plugin.Name() || owner == c.plugin.Describe().Name:
		return 2
	case owner == "" && c.plugin.Declares(key):
		return 1
	}
	return 0
}

func unclaimed(flag, owner, key string, all []contender) error {
	owners, keys := []string{api.Compact}, job.CompactOptionNames()
	for _, c := range all {
		owners = append(owners, c.label)
		for _, option := range c.plugin.Describe().Options {
			keys = append(keys, option.Name)
		}
	}
	if owner != "" {
		return fault.Usagef("-o %s: this run has only %s", flag, strings.Join(owners, ", "))
	}
	return fault.Usagef("none of %s has an option %q; the nearest is %q", strings.Join(owners, ", "), key, text.Nearest(key, keys))
}
