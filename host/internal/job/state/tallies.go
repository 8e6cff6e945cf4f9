package state

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"time"

	"github.com/zeebo/xxh3"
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

// tallyRetention is how long a tally that nobody advances is kept, so that those
// of dropped tables go.
const tallyRetention = 90 * 24 * time.Hour

// Key names a branch of a table.
type Key struct{ Format, Location, Branch string }

// Tally is what a format needs to go on from a table.Tally. The zero value
// stands for none.
type Tally struct {
	Token string
	Saved []byte
}

// checksum guards the content, which SQLite does not.
func (t Tally) checksum() int64 { return int64(xxh3.HashSeed(t.Saved, xxh3.HashString(t.Token))) }

// Tally returns the branch's latest tally, if there is one that can be trusted.
func (s *State) Tally(ctx context.Context, key Key) Tally {
	var (
		tally    Tally
		checksum any
		found    bool
	)
	err := s.Use(ctx, func(db *sql.DB) error {
		err := db.QueryRowContext(ctx, "SELECT checksum, token, tally FROM tallies WHERE format = ? AND location = ? AND branch = ?",
			key.Format, key.Location, key.Branch).Scan(&checksum, &tally.Token, &tally.Saved)
		found = err == nil
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		}
		return err
	})
	if err != nil || !found {
		return Tally{}
	}
	if checksum != tally.checksum() {
		s.log.Warn("a stored tally is damaged, so the table is counted afresh", "file", s.file(), "table", key.Location)
		return Tally{}
	}
	return tally
}

// SaveTally replaces the branch's tally. If two processes race, either's will do.
func (s *State) SaveTally(ctx context.Context, key Key, tally Tally) {
	batch := s.NewBatch()
	batch.SaveTally(ctx, key, tally)
	batch.Flush(ctx)
}
