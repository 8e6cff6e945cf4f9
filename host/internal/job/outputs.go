package job

import (
	"context"
	"sync"

	"maintd/host/internal/store"
)

// Journal keeps a list of outputs that no snapshot can refer to, so that they can
// be removed after a crash.
type Journal interface {
	// Creating adds a file that is about to be written, as far as it can.
	Creating(ctx context.Context, location string)
	// Committing takes files off the list for good. If it fails, they must not be
	// committed.
	Committing(ctx context.Context, locations []string) error
}

// outputStore is the store of a job's tasks. It tells the journal of each new
// file, and notes those that a failed task could not take back: only the first
// task's error is reported, and every such file must be named.
type outputStore struct {
	store.Store
	journal Journal

	mu        sync.Mutex
	leftovers []string
}

func (s *outputStore) Create(ctx context.Context, location string) (store.Writer, error) {
	if s.journal != nil {
		s.journal.Creating(ctx, location)
	}
	return s.Store.Create(ctx, location)
}

func (s *outputStore) Delete(ctx context.Context, location string) error {
	err := s.Store.Delete(ctx, location)
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.leftovers = append(s.leftovers, location)
	}
	return err
}
