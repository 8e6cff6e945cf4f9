package daemon

import (
	"context"
	"time"

	"maintd/host/internal/table"
)

const (
	// commitPause is the least time between two looks that commits cause, however
	// fast they come.
	commitPause = time.Second
	// maxCommitted bounds the tables that wait for such a look. Others wait for a round.
	maxCommitted = 10_000
)

// Committed has a table looked at ahead of the next round, even if no listing has
// found it yet. It returns at once.
func (d *Daemon) Committed(catalog string, id table.Identifier) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if status := d.catalogs[catalog]; status != nil {
		status.noteCommit(id)
	}
}

func (s *catalogState) noteCommit(id table.Identifier) {
	if len(s.committed) < maxCommitted {
		s.committed[id] = true
	}
	select {
	case s.commits <- struct{}{}:
	default:
	}
}

// takeCommitted leaves for later the tables on which a check or a job is under
// way, since that may have begun before the commit.
func (r *rounds) takeCommitted(ctx context.Context) (tables []*watched) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if ctx.Err() != nil {
		return nil // another generation's rules may hold by now
	}
	committed := r.status.committed
	r.status.committed = map[table.Identifier]bool{}
	for id := range committed {
		switch w := r.track(id); {
		case w == nil:
		case !r.mayCheck(w):
			r.status.noteCommit(id)
		default:
			tables = append(tables, w)
		}
	}
	return tables
}
