package setup

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"maintd/abi"
	"maintd/host/internal/api"
	"maintd/host/internal/catalogs"
	"maintd/host/internal/config"
	"maintd/host/internal/job"
	"maintd/host/internal/strategy"
	"maintd/host/internal/table"
	"maintd/host/internal/text"
)

// Setting is one value in force, and where it comes from.
type Setting struct {
	Key    string `json:"key"`
	Value  string `json:"value"`
	Source string `json:"source"`
}

// Explain lists the settings in force for a table.
func (s *Setup) Explain(ctx context.Context, t catalogs.Resolved, info table.Info) ([]Setting, error) {
	// A value that would be refused is not in force.
	if err := s.Check(ctx); err != nil {
		return nil, err
	}
	rule := s.Config.RuleFor(t.Name)
	planner, err := s.Planner(ctx, t, api.Request{})
	if err != nil {
		return nil, err
	}
	policy, err := s.Plugin(ctx, cmp.Or(rule.Policy, DefaultPolicy))
	if err != nil {
		return nil, err
	}
	fallback, err := s.Plugin(ctx, DefaultPolicy) // for the jobs that the policy does not mention
	if err != nil {
		return nil, err
	}
	e := explainer{rules: s.Config.Rules, table: t.Name}
	if rule.Matched {
		e.add("enabled", strconv.FormatBool(rule.Managed()), "default", func(r config.Rule) bool { return r.Enabled != nil })
	} else {
		e.settings = append(e.settings, Setting{"enabled", "false", "no rule matches"})
	}
	limit := "no limit"
	if rule.MaxJobBytes > 0 {
		limit = exactSize(rule.MaxJobBytes)
	}
	e.add("jobs", strings.Join(rule.Jobs, ", "), "default", func(r config.Rule) bool { return r.Jobs != nil })
	e.add("branch", cmp.Or(rule.Branch, "main"), "default", func(r config.Rule) bool { return r.Branch != "" })
	e.add("window", rule.Window.String(), "default", func(r config.Rule) bool { return r.Window != nil })
	e.add("max_job_bytes", limit, "default", func(r config.Rule) bool { return r.MaxJobBytes != 0 })
	e.add("planner", identify(planner), "default", func(r config.Rule) bool { return r.Planner != "" })
	e.add("shadow_planner", cmp.Or(rule.ShadowPlanner, "none"), "default", func(r config.Rule) bool { return r.ShadowPlanner != "" })
	e.add("policy", identify(policy), "default", func(r config.Rule) bool { return r.Policy != "" })
	for _, plugin := range slices.Compact([]*strategy.Plugin{planner, policy, fallback}) {
		for _, option := range plugin.Describe().Options {
			usual, source := cmp.Or(option.Default, "(not set)"), "the plugin's default"
			if value, ok := info.PlannerDefaults[option.Name]; ok {
				usual, source = value, "the table's properties, or its format's default"
			}
			e.addOption(rule, OptionsName(plugin), option.Name, option.Type, usual, source)
		}
	}
	for _, name := range job.CompactOptionNames() {
		e.addOption(rule, api.Compact, name, jobOptionType(name), job.CompactOptionDefaults[name], "default")
	}
	if slices.Contains(rule.Jobs, api.Repair) {
		for _, name := range job.RepairOptionNames() {
			fallback, source := job.RepairOptionDefaults[name], "default"
			if directory, ok := t.Table.(table.Directory); ok && name != job.OptionRepairMode && directory.Options()[name] != "" {
				fallback, source = directory.Options()[name], "the table's properties"
			}
			e.addOption(rule, api.Repair, name, jobOptionType(name), fallback, source)
		}
	}
	for _, owner := range slices.Sorted(maps.Keys(cleanupDefaults)) {
		if !slices.Contains(rule.Jobs, owner) && rule.Options[owner] == nil {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(cleanupDefaults[owner])) {
			e.addOption(rule, owner, name, jobOptionType(name), cleanupDefaults[owner][name], "default")
		}
		if owner == api.Expire {
			if err := s.weighRetention(ctx, t, e.settings); err != nil {
				return nil, err
			}
		}
	}
	return e.settings, nil
}

func identify(plugin *strategy.Plugin) string {
	if plugin.SHA256() == "" {
		return plugin.Name() + " (built in)"
	}
	return plugin.Name() + " (sha256 " + plugin.SHA256() + ")"
}

type explainer struct {
	rules    []config.Rule
	table    string
	settings []Setting
}

// add credits the last matching rule that sets the key, or else the given source.
func (e *explainer) add(key, value, source string, sets func(config.Rule) bool) {
	for i, rule := range e.rules {
		if rule.Matches(e.table) && sets(rule) {
			source = fmt.Sprintf("rules[%d]", i+1)
		}
	}
	e.settings = append(e.settings, Setting{key, value, source})
}

func (e *explainer) addOption(merged config.Rule, owner, name string, kind abi.OptionType, fallback, source string) {
	value, ok := merged.Options[owner][name]
	if !ok {
		value = fallback
	}
	e.add("options."+owner+"."+name, understood(kind, value), source, func(r config.Rule) bool {
		_, ok := r.Options[owner][name]
		return ok
	})
}

// jobOptionType matters only for the options whose values have a unit.
func jobOptionType(name string) abi.OptionType {
	if slices.Contains([]string{"older-than", "writer-grace", "trash-grace", "rival-compactor-window"}, name) {
		return abi.DurationOption
	}
	return abi.StringOption
}

// understood spells out the unit of a value, so that a slip shows: 256 is "256 B", and 1m "1 minute".
func understood(kind abi.OptionType, value string) string {
	if d, err := text.ParseJavaDuration(value); kind == abi.DurationOption && err == nil {
		return text.Duration(d)
	}
	if size, err := text.ParseSize(value); kind == abi.SizeOption && err == nil {
		return exactSize(size)
	}
	return value
}

func exactSize(bytes int64) string {
	rounded := text.Size(bytes)
	if parsed, _ := text.ParseSize(rounded); parsed != bytes {
		return fmt.Sprintf("%s (%d B)", rounded, bytes)
	}
	return rounded
}
