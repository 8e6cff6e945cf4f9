package rewrite

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/store"
)

// Indexer makes an index for each output of a task, but for those written aside.
//
// It reads the output back once all are verified. So its row positions are the
// file's own, pages can still be moved, and it shares no memory with the pipeline.
type Indexer struct {
	// Build reads what it needs of a file that has the columns of Workspace.Schema.
	// It charges what it returns to the workspace. Like a Pipeline, it may be called again.
	Build func(ctx context.Context, w *Workspace, file Input) (BuiltIndex, error)
	// EmbedUpTo is the size of the largest index that needs no file.
	EmbedUpTo int64
	// Suffix, after an output's location, names the file of a larger one.
	Suffix string
}

// BuiltIndex is an index in memory.
type BuiltIndex struct {
	// Parts are its bytes, in order. There are none if there is no index.
	Parts [][]byte
	// Warnings say what it lacks, and why.
	Warnings []string
}

// Index is what an Indexer made of an output. At most one of Embedded and Location is set.
type Index struct {
	Embedded []byte
	Location string
	Warnings []string
}

// Locations returns the files that an output consists of. They are committed or removed together.
func (o Output) Locations() []string {
	return slices.DeleteFunc([]string{o.Location, o.Index.Location, o.Sidecar}, func(location string) bool { return location == "" })
}

// completeAll gives a task's outputs their indexes and sidecars. If it fails, it removes the outputs too.
func (e *Engine) completeAll(ctx context.Context, task Task, leaves int, outputs []Output) error {
	for i := range outputs {
		if outputs[i].Aside {
			continue
		}
		if err := e.complete(ctx, task, leaves, &outputs[i]); err != nil {
			var written []string
			for _, output := range outputs {
				written = append(written, output.Locations()...)
			}
			Release(outputs)
			return errors.Join(err, Remove(ctx, e.Store, written))
		}
	}
	return nil
}

func (e *Engine) complete(ctx context.Context, task Task, leaves int, output *Output) error {
	if task.Indexer != nil {
		if err := e.index(ctx, task, leaves, output); err != nil {
			return fmt.Errorf("indexing %s: %w", output.Location, err)
		}
	}
	if task.Sidecar != nil {
		if err := e.writeSidecar(ctx, task, leaves, output); err != nil {
			return fmt.Errorf("writing %s%s: %w", output.Location, task.Sidecar.Suffix, err)
		}
	}
	return nil
}

// readBack gives a function a workspace of its own, in which to read an output.
func (e *Engine) readBack(ctx context.Context, task Task, leaves int, output *Output, read func(context.Context, *Workspace, Input) error) error {
	file := Input{Location: output.Location, Size: output.Size, Rows: output.Rows}
	reading := Task{Inputs: []Input{file}, Schema: task.Schema, Dialect: task.Dialect}
	return e.execute(ctx, reading, leaves, nil, nil, func(ctx context.Context, w *Workspace) error { return read(ctx, w, file) })
}

// index sets output.Index. After a failure, its Location names a file that may exist.
func (e *Engine) index(ctx context.Context, task Task, leaves int, output *Output) error {
	err := e.readBack(ctx, task, leaves, output, func(ctx context.Context, w *Workspace, file Input) error {
		built, err := task.Indexer.Build(ctx, w, file)
		if err != nil {
			return err
		}
		return task.Indexer.keep(ctx, w, built, output)
	})
	// Without an index a file is only slower to read, so that is no reason to leave a table uncompacted.
	if tooLarge, ok := errors.AsType[*budget.TooLargeError](err); ok {
		output.Index = Index{Warnings: []string{"some compacted files have no file index: " + tooLarge.Error()}}
		return nil
	}
	return err
}

// keep embeds an index in its output, or writes it beside that.
func (x *Indexer) keep(ctx context.Context, w *Workspace, built BuiltIndex, output *Output) error {
	var size int64
	for _, part := range built.Parts {
		size += int64(len(part))
	}
	if size == 0 || size <= x.EmbedUpTo {
		output.Index = Index{Embedded: slices.Concat(built.Parts...), Warnings: built.Warnings}
		return nil
	}
	if err := w.chargeWriting(output.Location, size); err != nil {
		return err
	}
	output.Index = Index{Location: output.Location + x.Suffix, Warnings: built.Warnings}
	return w.writeVerified(ctx, output.Index.Location, built.Parts, size)
}

// chargeWriting pays for the buffers of writeVerified.
func (w *Workspace) chargeWriting(location string, size int64) error {
	buffers := min(size, w.checkingBytes())
	if !store.IsLocal(location) {
		buffers += min(store.WriterMemory, 4*size)
	}
	return w.Charge(buffers)
}

func (w *Workspace) writeVerified(ctx context.Context, location string, parts [][]byte, size int64) error {
	target, err := w.store.Create(ctx, location)
	if err != nil {
		return err
	}
	defer target.Abort()
	var written xxh3.Hasher
	for _, part := range parts {
		if _, err := target.Write(part); err != nil {
			return err
		}
		_, _ = written.Write(part) // never fails
	}
	if err := target.Close(); err != nil {
		return err
	}
	stored, err := w.hashStored(ctx, location, 0, size)
	if err != nil {
		return err
	}
	if stored != written.Sum64() {
		return fmt.Errorf("%s differs from what was written", location)
	}
	return ctx.Err()
}
