package history

import (
	"context"
	"fmt"
	"slices"

	"maintd/host/internal/fault"
)

const (
	maxPauses        = 1000
	maxPatternLength = 1024
)

// Pauses returns the paused patterns, sorted.
func (h *History) Pauses(ctx context.Context) ([]string, error) {
	var pattern string
	patterns := []string{}
	err := h.eachRow(ctx, "SELECT pattern FROM pauses ORDER BY 1", nil, []any{&pattern}, func() { patterns = append(patterns, pattern) })
	if err != nil {
		return nil, fmt.Errorf("cannot read the pauses in %s: %w", h.state.Dir(), err)
	}
	return patterns, nil
}

// Pause adds a pattern.
func (h *History) Pause(ctx context.Context, pattern string) error {
	paused, err := h.Pauses(ctx)
	switch {
	case err != nil:
		return err
	case pattern == "" || len(pattern) > maxPatternLength:
		return fault.Usagef("a pattern has 1 to %d bytes; * is every table", maxPatternLength)
	case len(paused) >= maxPauses:
		return fault.Usagef("%d patterns are paused already; resume some, or pause a wider one", maxPauses)
	}
	return h.exec(ctx, "INSERT OR IGNORE INTO pauses VALUES (?)", pattern)
}

// Resume removes a pattern, or all of them if it is *.
func (h *History) Resume(ctx context.Context, pattern string) error {
	paused, err := h.Pauses(ctx)
	if err != nil {
		return err
	}
	if pattern != "*" && !slices.Contains(paused, pattern) {
		return fault.Usagef("%q is not among the paused patterns, which are %q; a pause is lifted whole", pattern, paused)
	}
	return h.exec(ctx, "DELETE FROM pauses WHERE ?1 IN ('*', pattern)", pattern)
}
