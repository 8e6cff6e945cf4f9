package rewrite

import (
	"context"
	"errors"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/project"
)

// AmbiguousError is the cause when readers disagree about what an input holds.
type AmbiguousError = project.AmbiguousError

// TableIDs tells the field ids of a table from those that a file's writer made up.
type TableIDs = project.TableIDs

// NewTableIDs takes a table's columns, the highest id that one of its fields has had, and
// the lowest that its format reserves.
func NewTableIDs(columns schema.Schema, lastAssigned, firstReserved int) *TableIDs {
	return project.NewTableIDs(columns, lastAssigned, firstReserved)
}

var errSeenEnough = errors.New("the input is not ambiguous")

// FindAmbiguous returns, by location, why readers disagree about some of a task's inputs.
// It opens every input, so it is for a task that has failed with an AmbiguousError.
func (e *Engine) FindAmbiguous(ctx context.Context, task Task) (map[string]string, error) {
	reasons := map[string]string{}
	for _, input := range task.Inputs {
		input.Deleted = nil
		alone := Task{Inputs: []Input{input}, Schema: task.Schema, Dialect: task.Dialect}
		err := e.Read(ctx, alone, nil, func(*Workspace) (Consumer, error) {
			return func(*column.Batch) error { return errSeenEnough }, nil
		})
		if ambiguous, ok := errors.AsType[*AmbiguousError](err); ok {
			reasons[input.Location] = ambiguous.Reason
		} else if err != nil && !errors.Is(err, errSeenEnough) {
			return nil, err
		}
	}
	return reasons, nil
}
