package rewrite

import "context"

// Sidecar makes a file that must be beside each output of a task, but for those written aside.
// Like an index it is built from the output as stored. Unlike one, it is never left out.
type Sidecar struct {
	// Build is as an Indexer's, and returns the file's bytes.
	Build func(ctx context.Context, w *Workspace, file Input) ([]byte, error)
	// Suffix, after an output's location, names the file.
	Suffix string
}

// writeSidecar sets output.Sidecar. After a failure, that names a file that may exist.
func (e *Engine) writeSidecar(ctx context.Context, task Task, leaves int, output *Output) error {
	return e.readBack(ctx, task, leaves, output, func(ctx context.Context, w *Workspace, file Input) error {
		data, err := task.Sidecar.Build(ctx, w, file)
		if err != nil {
			return err
		}
		size := int64(len(data))
		if err := w.chargeWriting(output.Location, size); err != nil {
			return err
		}
		output.Sidecar = output.Location + task.Sidecar.Suffix
		return w.writeVerified(ctx, output.Sidecar, [][]byte{data}, size)
	})
}
