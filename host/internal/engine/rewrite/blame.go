package rewrite

import (
	"context"
	"errors"
	"fmt"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/pq"
	"maintd/host/internal/store"
)

// ReadError names the file that was being read when a task failed. Blame says whether it is at fault.
type ReadError = pq.ReadError

// Culprit is a file that would fail a task again.
type Culprit struct {
	Location string
	// Cause is store.ErrNotFound for a missing file, and of class fault.Unsupported for one that may
	// well be valid. Any other cause is damage.
	Cause error
}

// blamelessError says nothing about the file that was being read.
type blamelessError struct{ error }

func (e blamelessError) Unwrap() error { return e.error }

// FromStorage marks a store's error, which the next attempt may not meet.
func FromStorage(err error) error {
	if err == nil || errors.Is(err, store.ErrNotFound) {
		return err
	}
	return blamelessError{err}
}

// LeftFiles reports whether a failed task could not remove all that it wrote.
func LeftFiles(err error) bool { return errors.As(err, &finalError{}) }

// Blame returns the file that caused a task's failure, or nil if that was storage, memory or anything else.
func Blame(err error) *Culprit {
	inner, isRead := errors.AsType[*ReadError](err)
	if !isRead || LeftFiles(err) {
		return nil
	}
	// The fault may lie in a file with the input's deleted rows.
	for deeper := inner; deeper != nil; deeper, _ = errors.AsType[*ReadError](deeper.Err) {
		inner = deeper
	}
	if lacksMemory(err) || errors.As(inner.Err, &blamelessError{}) ||
		errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return nil
	}
	return &Culprit{Location: inner.Name, Cause: inner.Err}
}

func lacksMemory(err error) bool {
	_, isTooLarge := errors.AsType[*budget.TooLargeError](err)
	return isTooLarge
}

// ReadRange is for loaders of deleted rows. Blame can tell from its error whether the file or the storage failed.
func ReadRange(ctx context.Context, files store.Store, location string, offset, size int64) ([]byte, error) {
	bytes := make([]byte, size)
	err := files.ReadAt(ctx, location, bytes, offset)
	if err == nil {
		return bytes, nil
	}
	if entry, statErr := files.Stat(ctx, location); statErr == nil && entry.Size < offset+size {
		return nil, fmt.Errorf("it has %d bytes, and should have at least %d", entry.Size, offset+size)
	}
	return nil, FromStorage(err)
}

// FindCulprits reads each of a task's inputs by itself, and returns those that fail. It is not for
// a merge by key, which passes over the bad values of the versions that it drops.
func (e *Engine) FindCulprits(ctx context.Context, task Task) ([]*Culprit, error) {
	var culprits []*Culprit
	for _, input := range task.Inputs {
		alone := Task{Inputs: []Input{input}, Schema: task.Schema, Dialect: task.Dialect}
		err := e.Read(ctx, alone, nil, func(*Workspace) (Consumer, error) {
			return func(*column.Batch) error { return nil }, nil
		})
		if culprit := Blame(err); culprit != nil {
			culprits = append(culprits, culprit)
		} else if err != nil && !lacksMemory(err) { // The task itself will say how much it needs.
			return nil, err
		}
	}
	return culprits, nil
}
