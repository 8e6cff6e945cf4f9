package table

import (
	"context"
	"time"
)

// Retainer is a table that tells how much history it keeps, without reading all of it.
type Retainer interface {
	// Retained counts a branch's snapshots. The time is the oldest one's, or zero if unknown.
	Retained(ctx context.Context, branch string) (count int, oldest time.Time, err error)
}
