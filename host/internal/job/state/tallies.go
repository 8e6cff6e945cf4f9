package state

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/zeebo/xxh3"
)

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
