package iceberg

import (
	"context"
	"errors"
	"time"

	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/table"
)

// Retained implements table.Retainer.
func (h *handle) Retained(ctx context.Context, branch string) (count int, oldest time.Time, err error) {
	history, err := h.Snapshots(ctx, branch, time.Time{})
	if len(history) > 0 {
		oldest = history[0].Time
	}
	return len(history), oldest, err
}

// StatedRetention implements table.Retainer.
func (h *handle) StatedRetention(ctx context.Context) (table.StatedRetention, error) {
	current, err := h.pointer.Load(ctx)
	if err != nil {
		return table.StatedRetention{}, err
	}
	return statedRetention(current)
}

// statedRetention prefers main's own settings to the table's properties.
func statedRetention(t *meta.Table) (stated table.StatedRetention, _ error) {
	ageMs, ageErr := t.Properties.Int(maxAgeProperty, -1)
	count, countErr := t.Properties.Int(minSnapshotsProperty, -1)
	main := t.Refs[meta.MainBranch]
	if own := main.MaxSnapshotAgeMs; own != nil {
		stated.Age = &table.Stated[time.Duration]{Value: durationOf(*own), Setting: "max-snapshot-age-ms on main", Binding: true}
	} else if ageMs >= 0 {
		stated.Age = &table.Stated[time.Duration]{Value: durationOf(ageMs), Setting: maxAgeProperty}
	}
	if own := main.MinSnapshots; own != nil {
		stated.Count = &table.Stated[int]{Value: int(*own), Setting: "min-snapshots-to-keep on main", Binding: true}
	} else if count >= 0 {
		stated.Count = &table.Stated[int]{Value: int(count), Setting: minSnapshotsProperty}
	}
	return stated, errors.Join(ageErr, countErr)
}
