package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/job/compact"
	"maintd/host/internal/store"
)

// A job's commit claim names the attempts whose outputs may be committed. It is created once:
// by the commit, which then looks for the plan, or else, with no winner, by the tidying. That
// removes the plan first and the claim last, so however late a commit wakes, either its
// outputs have been spared or it finds no plan.

const (
	maxNoteBytes = 1 << 20
	// staleAfter is when the files of a job whose workflow or daemon died are removed.
	staleAfter = 3 * 24 * time.Hour
)

func (x exchange) claimLocation() string { return x.locate(claimFile, "0") }

// propose creates the claim, or fails with store.ErrExists. It looks first, as some
// S3-compatible stores ignore the condition and would replace a commit's.
func (x exchange) propose(ctx context.Context, winners []string) error {
	if _, err := x.files.Stat(ctx, x.claimLocation()); !errors.Is(err, store.ErrNotFound) {
		return cmp.Or(err, store.ErrExists)
	}
	return x.files.WriteIfAbsent(ctx, x.claimLocation(), encode(winners))
}

// claim makes the caller the only one who may commit, and spares the winners' outputs.
func (x exchange) claim(ctx context.Context, plan fileRef, winners []string) error {
	err := x.propose(ctx, winners)
	if errors.Is(err, store.ErrExists) {
		return fault.Unknownf("the worker that was committing stopped answering; its outputs stay, and `maintd snapshots` shows whether it committed")
	} else if err != nil {
		return err
	}
	if _, err = x.files.Stat(ctx, x.locate(plan.Kind, plan.Attempt)); errors.Is(err, store.ErrNotFound) {
		return errors.Join(fault.Conflictf("the job has ended without this commit"), x.files.Delete(ctx, x.claimLocation()))
	}
	return err
}

// renounce is for the one who claimed, once it is certain to have committed nothing.
func (x exchange) renounce(ctx context.Context) error {
	return x.files.Write(ctx, x.claimLocation(), encode([]string{}))
}

// stillWanted succeeds only if the tidying has yet to list the job's files.
func (x exchange) stillWanted(ctx context.Context, plan fileRef) error {
	_, err := x.files.Stat(ctx, x.claimLocation())
	if errors.Is(err, store.ErrNotFound) {
		if _, err = x.files.Stat(ctx, x.locate(plan.Kind, plan.Attempt)); !errors.Is(err, store.ErrNotFound) {
			return err
		}
	} else if err != nil {
		return err
	}
	return fault.Conflictf("the job has gone on without this attempt")
}

// tidy removes the outputs of every attempt that has not won, and the job's files but
// for the outcome that the daemon is to read.
func (x exchange) tidy(ctx context.Context, kept fileRef) error {
	var winners []string
	err := x.propose(ctx, []string{})
	if errors.Is(err, store.ErrExists) {
		var data []byte
		if data, err = x.files.Read(ctx, x.claimLocation(), maxNoteBytes); err == nil {
			err = decode(data, &winners)
		}
	}
	if err != nil {
		return err
	}
	entries, err := x.files.List(ctx, x.folder)
	if err != nil {
		return err
	}
	var plans, rest, losers []string
	claims := []string{x.claimLocation()}
	for _, entry := range entries {
		location := store.Join(x.folder, entry.Name)
		name, ours := strings.CutPrefix(entry.Name, x.job+".")
		kind, attempt, _ := strings.Cut(name, "-")
		attempt, _, _ = strings.Cut(attempt, "-")
		switch {
		case !ours && isStale(entry) && isClaim(entry):
			claims = append(claims, location)
		case !ours && isStale(entry):
			// Never its outputs: the folder may be a copy, and the notes another table's.
			rest = append(rest, location)
		case !ours || location == x.claimLocation() || location == x.locate(kept.Kind, kept.Attempt):
		case kind == planFile:
			plans = append(plans, location)
		case kind == outputNote && !slices.Contains(winners, attempt):
			output, err := x.files.Read(ctx, location, maxNoteBytes)
			if errors.Is(err, store.ErrNotFound) {
				continue // its attempt has cleaned up after itself
			} else if err != nil {
				return err
			}
			losers, rest = append(losers, string(output)), append(rest, location)
		default:
			rest = append(rest, location)
		}
	}
	if losers, err = withUnfinished(ctx, x.files, losers); err != nil {
		return err
	}
	for _, batch := range [][]string{plans, losers, rest, claims} {
		if err := rewrite.Remove(ctx, x.files, batch); err != nil {
			return err
		}
	}
	return nil
}

func isClaim(entry store.Entry) bool { return strings.Contains(entry.Name, "."+claimFile) }

// isStale spares a claim for twice as long, so that it outlasts its job's notes.
func isStale(entry store.Entry) bool {
	age := time.Since(entry.Modified)
	if isClaim(entry) {
		age /= 2
	}
	return age > staleAfter
}

func withUnfinished(ctx context.Context, files store.Store, outputs []string) ([]string, error) {
	all := slices.Clone(outputs)
	for _, output := range outputs {
		parts, err := store.Unfinished(ctx, files, output)
		if err != nil {
			return nil, err
		}
		all = append(all, parts...)
	}
	return all, nil
}

// attempt is one run of an activity. As a job.Journal, it notes each output before that is
// written, for the tidying to find if this worker dies.
type attempt struct {
	exchange
	id string

	mu             sync.Mutex
	outputs, notes []string
}

func (a *attempt) Creating(ctx context.Context, location string) {
	a.mu.Lock()
	note := a.locate(outputNote, a.id+"-"+strconv.Itoa(len(a.notes)))
	a.outputs, a.notes = append(a.outputs, location), append(a.notes, note)
	a.mu.Unlock()
	_ = a.files.Write(ctx, note, []byte(location)) // without it, a crash leaves one more orphan
}

// Committing makes sure that this process finds what others have written.
func (a *attempt) Committing(ctx context.Context, locations []string) error {
	return compact.FindOutputs(ctx, a.files, locations)
}

// abandon is for an attempt that is about to fail, and so cannot win.
func (a *attempt) abandon(ctx context.Context) error {
	if err := rewrite.Remove(ctx, a.files, a.outputs); err != nil {
		return err
	}
	return rewrite.Remove(ctx, a.files, a.notes)
}
