package state

import (
	"context"
	"database/sql"
	"sync"
	"time"
)

// A batch flushes by itself at these sizes, so that it locks the file only briefly.
const (
	batchStatements = 1000
	batchBytes      = 8 << 20
)

// Batch gathers writes whose loss costs only a rescan, so that a round over many
// tables does not wait for the disk at each. It is safe for concurrent use.
type Batch struct {
	state *State

	mu      sync.Mutex
	pending []statement
	bytes   int
}

type statement struct {
	query string
	args  []any
}

// NewBatch returns an empty batch.
func (s *State) NewBatch() *Batch { return &Batch{state: s} }

// Add queues a statement.
func (b *Batch) Add(ctx context.Context, query string, args ...any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.pending = append(b.pending, statement{query, args})
	for _, arg := range args {
		blob, _ := arg.([]byte)
		b.bytes += len(blob)
	}
	if len(b.pending) >= batchStatements || b.bytes >= batchBytes {
		b.flush(ctx)
	}
}

// SaveTally queues what State.SaveTally does at once.
func (b *Batch) SaveTally(ctx context.Context, key Key, tally Tally) {
	b.Add(ctx, "INSERT OR REPLACE INTO tallies VALUES (?, ?, ?, ?, ?, ?, coalesce(?, x''))",
		key.Format, key.Location, key.Branch, time.Now().UnixMilli(), tally.checksum(), tally.Token, tally.Saved)
}

// Flush writes what is queued in one transaction, even if ctx has ended.
func (b *Batch) Flush(ctx context.Context) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.flush(ctx)
}

func (b *Batch) flush(ctx context.Context) {
	if len(b.pending) == 0 {
		return
	}
	pending := append(b.pending, statement{"DELETE FROM tallies WHERE saved_ms < ?", []any{time.Now().Add(-tallyRetention).UnixMilli()}})
	pending = append(pending, dropUnusedFacts())
	b.pending, b.bytes = nil, 0
	_ = b.state.Use(context.WithoutCancel(ctx), func(db *sql.DB) error {
		tx, err := db.Begin()
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }()
		for _, s := range pending {
			if _, err := tx.Exec(s.query, s.args...); err != nil {
				return err
			}
		}
		return tx.Commit()
	})
}
