package daemon

import (
	"context"
	"regexp"
	"slices"

	"maintd/host/internal/config"
)

// pauses are the patterns in the state. A command can change them there directly.
type pauses struct {
	patterns []string
	compiled []*regexp.Regexp
}

func (p pauses) match(table string) (pattern string, paused bool) {
	if i := slices.IndexFunc(p.compiled, func(re *regexp.Regexp) bool { return re.MatchString(table) }); i >= 0 {
		return p.patterns[i], true
	}
	return "", false
}

// refreshPauses keeps the last known ones if the state cannot be read.
func (d *Daemon) refreshPauses(ctx context.Context) []string {
	d.pausing.Lock()
	defer d.pausing.Unlock()
	patterns, err := d.history.Pauses(ctx)
	d.mu.Lock()
	defer d.mu.Unlock()
	if err == nil && !slices.Equal(patterns, d.pauses.patterns) {
		d.pauses = pauses{patterns: patterns}
		for _, pattern := range patterns {
			d.pauses.compiled = append(d.pauses.compiled, config.Within(pattern))
		}
		d.log.Info("the paused tables have changed", "patterns", patterns)
		d.wake()
	}
	return append([]string{}, d.pauses.patterns...)
}

// Pause implements api.Service.
func (d *Daemon) Pause(ctx context.Context, pattern string) ([]string, error) {
	err := d.history.Pause(ctx, pattern)
	return d.refreshPauses(ctx), err
}

// Resume implements api.Service.
func (d *Daemon) Resume(ctx context.Context, pattern string) ([]string, error) {
	err := d.history.Resume(ctx, pattern)
	return d.refreshPauses(ctx), err
}
