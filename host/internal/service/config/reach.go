package config

import (
	"slices"
	"strings"
)

// ManagesBelow reports whether the rules may have the daemon look after a table whose
// name starts with prefix. It errs towards yes.
func (c *Config) ManagesBelow(prefix string) bool {
	managed, switchedOff := false, false
	for _, rule := range c.Rules {
		reaches := slices.ContainsFunc(rule.globs, func(glob string) bool { return CanMatchBelow(glob, prefix) })
		switch {
		case !reaches:
		case rule.Enabled == nil:
			managed = managed || !switchedOff
		case *rule.Enabled:
			managed = true
		case rule.matchesAllBelow(prefix):
			managed, switchedOff = false, true
		}
	}
	return managed
}

func (r Rule) matchesAllBelow(prefix string) bool {
	for i, glob := range r.globs {
		if strings.HasSuffix(glob, "*") && r.patterns[i].MatchString(prefix) {
			return true
		}
	}
	return false
}

// CanMatchBelow reports whether a pattern can match a name that is longer than prefix
// and starts with it.
func CanMatchBelow(glob, prefix string) bool {
	pattern := []rune(glob)
	for _, letter := range prefix {
		switch {
		case len(pattern) == 0:
			return false
		case pattern[0] == '*':
			return true
		case pattern[0] != '?' && pattern[0] != letter:
			return false
		}
		pattern = pattern[1:]
	}
	return len(pattern) > 0
}

// NamedTables returns the tables that the rules name in full, with no wildcard.
func (c *Config) NamedTables() []string {
	var names []string
	for _, rule := range c.Rules {
		for _, glob := range rule.globs {
			if !strings.ContainsAny(glob, "*?") {
				names = append(names, glob)
			}
		}
	}
	return names
}
