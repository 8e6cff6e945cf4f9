package rewrite

import (
	"context"
	"sync"

	"maintd/host/internal/engine/rewrite/pq"
	"maintd/host/internal/store"
)

const (
	maxWholeBytes = 8 * mib // a larger file is read in ranges
	// On local disk requests are cheap, and ranges go into memory that is reused.
	maxLocalWholeBytes = mib
	// A file of which only some rows are wanted is read whole if that costs little more than its footer.
	maxPartialWholeBytes = 256 * kib
	maxPrefetches        = 16
)

// fetcher opens files in order. It reads small ones whole, and the footers of
// others, ahead of their turn.
type fetcher struct {
	open    func(input Input, whole bool) (pq.Bytes, error)
	waiting []Input
	room    int64 // for whole files, the one in use included
	small   int64 // the size up to which a file is read whole

	started []*fetch
	inUse   int64
	running sync.WaitGroup
}

type fetch struct {
	done  chan struct{}
	held  int64
	bytes pq.Bytes
	err   error
}

func newFetcher(ctx context.Context, files store.Store, inputs []Input, room int64) *fetcher {
	open := func(input Input, whole bool) (pq.Bytes, error) { return fetchFile(ctx, files, input, whole) }
	return &fetcher{open: open, waiting: inputs, room: room, small: min(maxWholeBytes, room/2)}
}

// next returns the next file. The one before it must no longer be in use.
func (f *fetcher) next() (pq.Bytes, error) {
	f.room += f.inUse
	for len(f.waiting) > 0 && len(f.started) < maxPrefetches {
		input, job := f.waiting[0], &fetch{done: make(chan struct{})}
		whole := input.content != nil || isReadWhole(input, f.small)
		job.held = input.Size
		if !whole {
			job.held = min(input.Size, pq.FooterGuess)
		}
		if job.held > f.room && len(f.started) > 0 {
			break
		}
		f.waiting, f.started, f.room = f.waiting[1:], append(f.started, job), f.room-job.held
		f.running.Go(func() {
			defer close(job.done)
			job.bytes, job.err = f.open(input, whole)
		})
	}
	job := f.started[0]
	f.started[0], f.started, f.inUse = nil, f.started[1:], job.held
	<-job.done
	return job.bytes, job.err
}

func isReadWhole(input Input, small int64) bool {
	if input.isPartial() || input.pruner != nil {
		small = min(small, maxPartialWholeBytes)
	}
	return input.Size <= small && (input.Size <= maxLocalWholeBytes || !store.IsLocal(input.Location))
}

func fetchFile(ctx context.Context, files store.Store, input Input, whole bool) (pq.Bytes, error) {
	if input.content != nil {
		return pq.Bytes{Whole: input.content, Size: int64(len(input.content))}, nil
	}
	var bytes pq.Bytes
	var err error
	if whole {
		bytes.Whole, err = files.Read(ctx, input.Location, input.Size)
		bytes.Size, err = int64(len(bytes.Whole)), FromStorage(err)
	}
	if !whole || err != nil { // a whole read also fails on a file that is too long
		entry, statErr := files.Stat(ctx, input.Location)
		if statErr != nil {
			return bytes, FromStorage(statErr)
		}
		bytes.Size, bytes.Remote = entry.Size, !store.IsLocal(input.Location)
		bytes.ReadAt = func(ctx context.Context, p []byte, offset int64) error {
			return FromStorage(files.ReadAt(ctx, input.Location, p, offset))
		}
	}
	if bytes.Size > input.Size {
		whole, bytes.Whole = false, nil
	}
	if !whole {
		bytes.Tail = make([]byte, min(bytes.Size, pq.FooterGuess))
		err = bytes.ReadAt(ctx, bytes.Tail, bytes.Size-int64(len(bytes.Tail)))
	}
	return bytes, err
}
