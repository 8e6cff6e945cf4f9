package state

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/zeebo/xxh3"

	"maintd/host/internal/store/cache"
)

const (
	// factRetention is how long the facts of a table that no clean-up visits are kept.
	factRetention = 14 * 24 * time.Hour
	// factsInStep bounds the rows of one statement or transaction, and so the time that it locks the file.
	factsInStep = 500
	// largeFact is the size from which a fact may use only half of the room. A small one saves as many requests.
	largeFact = 1 << 20
)

// factLimits are in bytes. A full state takes no more facts: evicting others would, with
// tables that are cleaned in turn, drop each just before it is needed.
type factLimits struct{ table, total int64 }

var usualFactLimits = factLimits{table: 256 << 20, total: 1 << 30}

func dropUnusedFacts() statement {
	return statement{"DELETE FROM fact_tables WHERE used_ms < ?", []any{time.Now().Add(-factRetention).UnixMilli()}}
}

// Facts returns the keeper of what is known about a table's metadata files.
func (s *State) Facts(format, location string) cache.Keeper { return facts{s, format, location} }

type facts struct {
	state            *State
	format, location string
}

// checksum guards the content, which SQLite does not, and ties it to its file and version.
func checksum(fact cache.Fact) int64 {
	return int64(xxh3.HashSeed(fact.Packed, xxh3.HashStringSeed(fact.Kind+"\x00"+fact.Location, fact.Version)))
}

const ofTable = "table_id = (SELECT id FROM fact_tables WHERE format = ? AND location = ?)"

// query returns the facts that a clause selects. A damaged one has no version, so that it matches no file.
func (f facts) query(ctx context.Context, maxBytes int, clause string, args ...any) (found []cache.Fact, err error) {
	err = f.state.Use(ctx, func(db *sql.DB) error {
		rows, err := db.QueryContext(ctx, "SELECT location, kind, version, checksum, iif(length(packed) <= ?, packed, NULL) FROM facts WHERE "+
			ofTable+" AND "+clause, append([]any{maxBytes, f.format, f.location}, args...)...)
		if err != nil {
			return err
		}
		defer rows.Close()
		found = nil
		for rows.Next() {
			var fact cache.Fact
			var version, sum any
			if err := rows.Scan(&fact.Location, &fact.Kind, &version, &sum, &fact.Packed); err != nil {
				return err
			}
			number, _ := version.(int64)
			fact.Version = uint64(number)
			if fact.Packed != nil && sum != checksum(fact) {
				fact.Version, fact.Packed = 0, nil
			}
			found = append(found, fact)
		}
		return rows.Err()
	})
	return found, err
}

func (f facts) Each(ctx context.Context, maxBytes int, visit func(cache.Fact)) {
	var last cache.Key
	for {
		page, _ := f.query(ctx, maxBytes, "(location, kind) > (?, ?) ORDER BY location, kind LIMIT ?", last.Location, last.Kind, factsInStep)
		for _, fact := range page {
			visit(fact)
			last = fact.Key
		}
		if len(page) < factsInStep {
			return
		}
	}
}

func (f facts) Get(ctx context.Context, key cache.Key) (cache.Fact, bool) {
	found, err := f.query(ctx, int(usualFactLimits.table), "location = ? AND kind = ?", key.Location, key.Kind)
	if err != nil || len(found) == 0 || found[0].Packed == nil {
		return cache.Fact{}, false
	}
	return found[0], true
}

// Update also notes that the table is still there.
func (f facts) Update(ctx context.Context, drop []cache.Key, add []cache.Fact) {
	for {
		dropped := min(len(drop), factsInStep)
		added := min(len(add), factsInStep-dropped)
		err := f.state.Use(ctx, func(db *sql.DB) error { return f.update(ctx, db, drop[:dropped], add[:added]) })
		drop, add = drop[dropped:], add[added:]
		if err != nil || len(drop)+len(add) == 0 {
			return
		}
	}
}

func (f facts) update(ctx context.Context, db *sql.DB, drop []cache.Key, add []cache.Fact) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	var id int64
	err = tx.QueryRow(`INSERT INTO fact_tables (format, location, used_ms) VALUES (?, ?, ?)
		ON CONFLICT DO UPDATE SET used_ms = excluded.used_ms RETURNING id`, f.format, f.location, time.Now().UnixMilli()).Scan(&id)
	if err != nil {
		return err
	}
	unused := dropUnusedFacts()
	if _, err := tx.Exec(unused.query, unused.args...); err != nil {
		return err
	}
	remove, removeErr := tx.Prepare("DELETE FROM facts WHERE table_id = ? AND location = ? AND kind = ?")
	insert, insertErr := tx.Prepare("INSERT OR IGNORE INTO facts VALUES (?, ?, ?, ?, ?, ?, ?)")
	if err := errors.Join(removeErr, insertErr); err != nil {
		return err
	}
	for _, key := range drop {
		if _, err := remove.Exec(id, key.Location, key.Kind); err != nil {
			return err
		}
	}
	for _, fact := range add {
		if _, err := remove.Exec(id, fact.Location, fact.Kind); err != nil {
			return err
		}
	}
	var used factLimits
	if err := tx.QueryRow("SELECT sum(iif(id = ?, bytes, 0)), sum(bytes) FROM fact_tables", id).Scan(&used.table, &used.total); err != nil {
		return err
	}
	for _, fact := range add {
		size := sizeOf(fact)
		if !f.state.factLimits.admit(used, size) {
			continue
		}
		used.table += size
		used.total += size
		if _, err := insert.Exec(id, fact.Location, fact.Kind, int64(fact.Version), checksum(fact), size, fact.Packed); err != nil {
			return err
		}
	}
	return tx.Commit()
}

// sizeOf is about what a fact takes in the file. Its key is in the index too.
func sizeOf(fact cache.Fact) int64 {
	const overhead = 64
	return int64(len(fact.Packed) + 2*(len(fact.Location)+len(fact.Kind)) + overhead)
}

func (limits factLimits) admit(used factLimits, size int64) bool {
	if size >= largeFact {
		limits = factLimits{limits.table / 2, limits.total / 2}
	}
	return used.table+size <= limits.table && used.total+size <= limits.total
}
