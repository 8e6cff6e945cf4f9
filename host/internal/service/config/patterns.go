package config

import (
	"slices"
	"strings"

	"maintd/host/internal/base/fault"
)

// Patterns returns those of all rules, each once.
func (c *Config) Patterns() []string {
	var patterns []string
	for _, rule := range c.Rules {
		patterns = append(patterns, rule.globs...)
	}
	slices.Sort(patterns)
	return slices.Compact(patterns)
}

// CheckPause refuses a pattern that could pause no table, such as a folder or a
// name without its catalog.
func (c *Config) CheckPause(pattern string) error {
	catalog, _, _ := strings.Cut(pattern, ".")
	if _, configured := c.Catalogs[catalog]; configured {
		return nil
	}
	if strings.ContainsAny(catalog, "*?") && !strings.Contains(catalog, "/") {
		return nil
	}
	return fault.Usagef("%.100q would pause nothing, as there is no [catalogs.%.100s]; a pattern starts with a catalog's name or *", pattern, catalog)
}
