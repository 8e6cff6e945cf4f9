// Package reach tells a table's live files from the rest, however their paths are
// spelled. Wherever it cannot be sure, it errs towards keeping a file.
package reach

import (
	"context"
	"fmt"
	"hash/maphash"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/retry"
	"maintd/host/internal/table"
)

// Liveness is what a Set says of a file.
type Liveness int

// The verdicts. Only an Unreachable file may be removed.
const (
	Live Liveness = iota
	// Doubtful has the name of a live file, escaped or not, under another path.
	Doubtful
	Unreachable
)

// Set holds two hashes for each file. A collision can only make a file seem live. It
// is not safe for concurrent use.
type Set struct {
	seed         maphash.Seed
	paths, names map[uint64]struct{}
	folders      folders
}

// NewSet returns an empty set.
func NewSet() *Set {
	return &Set{seed: maphash.MakeSeed(), paths: map[uint64]struct{}{}, names: map[uint64]struct{}{}, folders: folders{}}
}

// Add reports whether the file is new to the set.
func (s *Set) Add(location string) bool {
	before := len(s.paths)
	s.paths[maphash.String(s.seed, s.folders.canonical(location))] = struct{}{}
	s.names[maphash.String(s.seed, plainName(location))] = struct{}{}
	return len(s.paths) > before
}

// Judge looks a file up.
func (s *Set) Judge(location string) Liveness {
	if _, ok := s.paths[maphash.String(s.seed, s.folders.canonical(location))]; ok {
		return Live
	}
	if _, ok := s.names[maphash.String(s.seed, plainName(location))]; ok {
		return Doubtful
	}
	return Unreachable
}

// Collect gathers what a walk visits. It returns no set unless a walk was complete.
func Collect(ctx context.Context, walk func(context.Context, table.Visitor) error) (set *Set, err error) {
	err = Restart(ctx, func() error {
		set = NewSet()
		return walk(ctx, func(file table.Reference) error {
			set.Add(file.Location)
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	return set, nil
}

var restarts = retry.Policy{Limit: 5, First: 20 * time.Millisecond, Growth: 2}

// Restart repeats work that fails because the table changed under it, a few times.
func Restart(ctx context.Context, work func() error) error {
	for attempt := range restarts.Attempts(ctx) {
		err := work()
		if fault.ClassOf(err) != fault.Conflict {
			return err
		}
		if attempt.Last {
			return fmt.Errorf("the table changed during each of %d attempts; try again when it is quieter: %w", attempt.Number, err)
		}
	}
	return ctx.Err()
}
