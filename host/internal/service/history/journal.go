package history

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"maintd/host/internal/base/retry"
	"maintd/host/internal/job/state"
	"maintd/host/internal/service/api"
)

// commitPatience outlasts the minute for which a state that has failed is left
// alone, so that a passing lock does not cost a long job.
const commitPatience = 70 * time.Second

// Journal lists a running job's uncommitted outputs.
type Journal struct {
	state    *state.State
	job      int64
	owner    *Owner
	branch   string
	patience time.Duration
	listed   sync.Map // of locations
}

// Journal returns the journal of one job.
func (h *History) Journal(job int64, owner *Owner, branch string) *Journal {
	return &Journal{state: h.state, job: job, owner: owner, branch: branch, patience: commitPatience}
}

// Creating lists a file. If it cannot, a crash leaves that file behind.
func (j *Journal) Creating(ctx context.Context, location string) {
	_ = j.state.Use(context.WithoutCancel(ctx), func(db *sql.DB) error {
		result, err := db.Exec("INSERT OR IGNORE INTO outputs SELECT id, ?, ? FROM jobs WHERE id = ? AND owner = ?", location, j.branch, j.job, j.owner.id)
		if err != nil {
			return err
		}
		if rows, err := result.RowsAffected(); err != nil || rows > 0 {
			j.listed.Store(location, true)
		}
		return nil
	})
}

// Committing takes files off the list, on disk, before it returns. It fails if
// another process has taken the job for dead, since that one may remove them.
// Files that never got on the list need no state.
func (j *Journal) Committing(ctx context.Context, locations []string) error {
	if !slices.ContainsFunc(locations, func(location string) bool { _, ok := j.listed.Load(location); return ok }) {
		return nil
	}
	started := time.Now()
	var err error
	for range (retry.Policy{First: time.Second}).Attempts(ctx) {
		var taken bool
		taken, err = j.unlist(ctx, locations)
		if taken {
			return errors.New("another process with this state_dir took the job for dead; give each machine a state_dir of its own")
		}
		if err == nil || time.Since(started) >= j.patience {
			return err
		}
	}
	return errors.Join(err, ctx.Err())
}

// unlist looks at the job after the files, and Interrupt the other way round, so
// one of the two sees what the other has done.
func (j *Journal) unlist(ctx context.Context, locations []string) (taken bool, err error) {
	list, _ := json.Marshal(locations)
	err = j.state.Use(ctx, func(db *sql.DB) error {
		if _, err := db.ExecContext(ctx, "PRAGMA synchronous = extra"); err != nil {
			return err
		}
		_, err := db.ExecContext(ctx, `DELETE FROM outputs WHERE job = ? AND location IN (SELECT value FROM json_each(?));
			PRAGMA synchronous = normal`, j.job, string(list))
		if err != nil {
			return err
		}
		return db.QueryRowContext(ctx, "SELECT count(*) > 0 FROM jobs WHERE id = ? AND taken_from = ?", j.job, j.owner.id).Scan(&taken)
	})
	return taken, err
}

// Interrupted is a job whose process died, and the outputs that it never sent to
// a commit.
type Interrupted struct {
	ID            int64
	Table, Branch string
	Started       time.Time
	Outputs       []string
}

// Interrupt ends the jobs of owners that are not alive. Of those whose owner is
// known to be dead, it returns all that still have outputs, also if an earlier
// call ended them.
func (h *History) Interrupt(ctx context.Context) []Interrupted {
	var owner string
	owners := h.ownersWithFiles()
	_ = h.eachRow(ctx, "SELECT DISTINCT owner FROM jobs WHERE owner IS NOT NULL", nil, []any{&owner}, func() { owners = append(owners, owner) })
	for _, owner := range slices.Compact(slices.Sorted(slices.Values(owners))) {
		if status := h.statusOf(owner); status != alive && h.endJobs(ctx, owner, status) == nil {
			_ = os.Remove(h.ownerFile(owner)) // a file left over is harmless
		}
	}

	var left []Interrupted
	var row Interrupted
	var queuedMs int64
	var location string
	err := h.eachRow(ctx, `SELECT id, table_name, branch, queued_ms, location FROM jobs JOIN outputs ON job = id WHERE taken_from IS NOT NULL ORDER BY id`,
		nil, []any{&row.ID, &row.Table, &row.Branch, &queuedMs, &location}, func() {
			row.Started = time.UnixMilli(queuedMs)
			if len(left) == 0 || left[len(left)-1].ID != row.ID {
				left = append(left, row)
			}
			left[len(left)-1].Outputs = append(left[len(left)-1].Outputs, location)
		})
	if err != nil {
		return nil
	}
	return left
}

func (h *History) endJobs(ctx context.Context, owner string, status ownerStatus) error {
	jobs, err := h.selectJobs(ctx, "owner = ?", owner)
	for _, job := range jobs {
		job.State, job.Finished = api.Interrupted, new(time.Now())
		job.Error = &api.Error{Code: "failed", Message: "its process is gone; a commit that was under way may have landed"}
		err = errors.Join(err, h.exec(ctx, "UPDATE jobs SET record = ?, taken_from = iif(?, owner, NULL), owner = NULL WHERE id = ? AND owner = ?",
			encodeJob(job), status == dead, job.ID, owner))
	}
	return err
}

// ForgetOutputs empties an interrupted job's list.
func (h *History) ForgetOutputs(ctx context.Context, job int64) {
	_ = h.exec(ctx, "DELETE FROM outputs WHERE job = ?", job)
}
