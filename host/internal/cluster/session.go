package cluster

import (
	"context"
	"errors"
	"sync"
	"time"

	"maintd/host/internal/catalogs"
	"maintd/host/internal/config"
	"maintd/host/internal/job"
	"maintd/host/internal/setup"
	"maintd/host/internal/work"
)

// sessionLinger spares a job's next activity the opening and the scan.
const sessionLinger = 10 * time.Second

// session is what a worker's activities for one job share.
type session struct {
	ref    jobRef
	setup  *setup.Setup
	runner *job.Runner
	users  int // the worker's lock guards it

	mu sync.Mutex
	exchange
	table   catalogs.Resolved
	plan    *job.Plan
	planRef fileRef
}

// join gives a new job the configuration as it is now, or the last that was sound.
func (w *worker) join(ref jobRef) *session {
	w.mu.Lock()
	defer w.mu.Unlock()
	s := w.sessions[ref.Job]
	if s == nil {
		if fresh, err := config.Load(w.config.Path); err != nil {
			w.log.Error("the configuration cannot be loaded again, so the old one goes on", "error", err)
		} else {
			w.config = fresh
		}
		s = &session{ref: ref, setup: setup.New(w.config, w.log), runner: w.runner}
		w.sessions[ref.Job] = s
	}
	s.users++
	return s
}

func (w *worker) leave(s *session) {
	w.mu.Lock()
	s.users--
	isLast := s.users == 0 && w.sessions[s.ref.Job] == s
	if isLast {
		delete(w.sessions, s.ref.Job)
	}
	w.mu.Unlock()
	if !isLast {
		return
	}
	if err := s.setup.Close(); err != nil {
		w.log.Warn("closing a job's catalog and plugins failed", "error", err)
	}
}

func (w *worker) closeSessions() (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for name, s := range w.sessions {
		err = errors.Join(err, s.setup.Close())
		delete(w.sessions, name)
	}
	return err
}

func (s *session) findTable(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.table.Table != nil {
		return nil
	}
	found, err := s.setup.Catalogs.Load(ctx, s.ref.Catalog, s.ref.Table)
	if err == nil {
		s.table, s.exchange = found, exchangeOf(found.Table, s.ref.Job)
	}
	return err
}

func (s *session) open(ctx context.Context) (*work.Job, error) {
	var order work.Order
	if err := s.get(ctx, s.ref.Order, &order); err != nil {
		return nil, err
	}
	return work.Open(ctx, s.setup, s.runner, order)
}

func (s *session) importPlan(ctx context.Context, ref fileRef) (*job.Plan, error) {
	data, err := s.readWhole(ctx, ref)
	if err != nil {
		return nil, err
	}
	return s.runner.ImportPlan(ctx, s.table.Target(), data, &attempt{exchange: s.exchange})
}

// sharedPlan scans the table once for all of a job's groups.
func (s *session) sharedPlan(ctx context.Context, ref fileRef) (_ *job.Plan, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.plan == nil || s.planRef != ref {
		s.plan, err = s.importPlan(ctx, ref)
		s.planRef = ref
	}
	return s.plan, err
}
