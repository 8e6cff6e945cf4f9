package fileindex

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
)

// maxRows is the most that the positions in an index can address.
const maxRows = math.MaxInt32

// builder makes one index of one file.
type builder interface {
	// add takes the rows that are not null, in order, and keeps nothing of the key.
	// An error says that the index cannot hold the value.
	add(row int, key []byte) error
	write(to *buffer)
}

// startBuilder returns the builder for a file of so many rows. It is not used again once
// its account has been refused memory.
type startBuilder func(work *account, keys keyFormat, rows int) builder

// tableIndexes are the indexes that a table's options ask for.
type tableIndexes struct {
	indexes []*definition
	// warnings name those that no file can have.
	warnings []string
}

// fileBuild is the indexing of one file.
type fileBuild struct {
	w    *rewrite.Workspace
	file rewrite.Input

	finished  []finished
	bodyBytes int
	warnings  []string
}

// build makes all indexes in one reading of the file. Those that find no room then get a
// reading each, with the memory that the others no longer need.
func (t tableIndexes) build(ctx context.Context, w *rewrite.Workspace, file rewrite.Input) (rewrite.BuiltIndex, error) {
	b := &fileBuild{w: w, file: file, warnings: slices.Clone(t.warnings)}
	var wanted []*definition
	for _, index := range t.indexes {
		switch {
		case !hasColumn(w.Schema(), index.column):
			// Under data evolution it is in another file, and does not count as null here.
		case file.Rows > maxRows:
			b.omit(index, fmt.Errorf("they have over %d rows; lower the table's target-file-size", maxRows))
		default:
			wanted = append(wanted, index)
		}
	}
	crowdedOut, err := b.read(ctx, wanted)
	if err != nil {
		return rewrite.BuiltIndex{}, err
	}
	for _, index := range crowdedOut {
		if _, err := b.read(ctx, []*definition{index}); err != nil {
			return rewrite.BuiltIndex{}, err
		}
	}
	built := rewrite.BuiltIndex{Warnings: b.warnings}
	if len(b.finished) > 0 {
		built.Parts = container(b.finished)
	}
	return built, nil
}

func hasColumn(columns schema.Schema, wanted schema.Field) bool {
	return slices.ContainsFunc(columns, func(f schema.Field) bool { return f.ID == wanted.ID })
}

func (b *fileBuild) omit(index *definition, why error) {
	b.warnings = append(b.warnings, fmt.Sprintf("some compacted files have no %s: %v", index, why))
}

// attempt is one index during one reading of the file.
type attempt struct {
	*definition
	source source
	work   *account
	// builder is nil once the attempt is over.
	builder builder
	failure error
}

// end frees an attempt's working memory. It returns an error that must end the whole reading.
func (a *attempt) end(failure error) error {
	a.builder, a.failure = nil, failure
	a.work.release()
	return fatal(a.work)
}

// fatal returns why the budget refused an account, unless it was only too large.
func fatal(a *account) error {
	if errors.Is(a.err, errNoRoom) {
		return nil
	}
	return a.err
}

// read builds some indexes together, and returns those that might fit on their own.
func (b *fileBuild) read(ctx context.Context, indexes []*definition) (crowdedOut []*definition, err error) {
	if len(indexes) == 0 {
		return nil, nil
	}
	attempts, layout, err := b.start(indexes)
	if err == nil {
		err = b.scan(ctx, attempts, layout)
	}
	if err != nil {
		return nil, err
	}
	for _, a := range attempts {
		if err := cmp.Or(ctx.Err(), b.finish(a)); err != nil {
			return nil, err
		}
		if errors.Is(a.failure, errNoRoom) && len(indexes) > 1 {
			crowdedOut = append(crowdedOut, a.definition)
		} else if a.failure != nil {
			b.omit(a.definition, a.failure)
		}
	}
	return crowdedOut, nil
}

// start returns an attempt for each index, and the columns that they need.
func (b *fileBuild) start(indexes []*definition) ([]*attempt, *column.Layout, error) {
	var columns schema.Schema
	for _, index := range indexes {
		if !hasColumn(columns, index.column) {
			columns = append(columns, index.column)
		}
	}
	layout, err := b.w.NewLayout(columns)
	if err != nil {
		return nil, nil, err
	}
	attempts := make([]*attempt, len(indexes))
	for i, index := range indexes {
		a := &attempt{definition: index, source: newSource(index, layout), work: &account{memory: b.w}}
		a.builder = index.start(a.work, index.keys, int(b.file.Rows))
		if a.work.err != nil {
			if err := a.end(a.work.err); err != nil {
				return nil, nil, err
			}
		}
		attempts[i] = a
	}
	return attempts, layout, nil
}

var errNothingLeft = errors.New("every index has been given up")

func (b *fileBuild) scan(ctx context.Context, attempts []*attempt, layout *column.Layout) error {
	firstRow := 0
	err := b.w.Scan(ctx, []rewrite.Input{b.file}, layout, func(batch *column.Batch, _ rewrite.Place) error {
		if !slices.ContainsFunc(attempts, func(a *attempt) bool { return a.builder != nil }) {
			return errNothingLeft
		}
		for _, a := range attempts {
			if err := a.add(batch, firstRow); err != nil {
				return err
			}
		}
		firstRow += batch.Rows
		return nil
	})
	switch {
	case errors.Is(err, errNothingLeft):
		return nil
	case err == nil && int64(firstRow) != b.file.Rows:
		return fmt.Errorf("%d of its %d rows were read", firstRow, b.file.Rows)
	default:
		return err
	}
}

func (a *attempt) add(batch *column.Batch, firstRow int) error {
	if a.builder == nil {
		return nil
	}
	var room [8]byte
	err := a.source.each(batch, func(row int, stored []byte) error {
		key, err := a.keys.keyOf(a.source.values, stored, &room)
		if err != nil {
			return err
		}
		if err := a.builder.add(firstRow+row, key); err != nil {
			return err
		}
		return a.work.err
	})
	if err != nil {
		return a.end(err)
	}
	return nil
}

// finish turns an attempt that has seen every row into the index's body.
func (b *fileBuild) finish(a *attempt) error {
	if a.builder == nil {
		return nil
	}
	body := &buffer{account: &account{memory: b.w}}
	if a.work.take(bitmapScratch(int(b.file.Rows))) {
		a.builder.write(body)
	}
	failure := cmp.Or(a.work.err, body.account.err)
	if failure == nil && b.bodyBytes+body.size > maxBodyBytes {
		failure = errTooLong
	}
	if failure == nil {
		b.finished = append(b.finished, finished{a.definition, body})
		b.bodyBytes += body.size
	} else {
		body.account.release()
	}
	return cmp.Or(a.end(failure), fatal(body.account))
}

var errTooLong = fmt.Errorf("their indexes would pass %d MiB; lower the table's target-file-size", maxBodyBytes>>20)
