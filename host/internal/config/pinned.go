package config

import "regexp"

// WithRule returns the configuration with one rule for every table in place of its own.
func (c *Config) WithRule(rule Rule) *Config {
	rule.globs, rule.patterns = []string{"*"}, []*regexp.Regexp{compileGlob("*", "")}
	pinned := *c
	pinned.Rules = []Rule{rule}
	return &pinned
}
