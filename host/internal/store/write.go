package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"gocloud.dev/blob"

	"maintd/host/internal/base/stall"
	"maintd/host/internal/store/pace"
)

const (
	// partSize is the least that S3 accepts. Its 10,000 parts then limit a file to 48 GiB.
	partSize = 5 << 20
	// partsInFlight are uploaded while the next part fills.
	partsInFlight = 2

	// WriterMemory is the most that one open Writer holds. S3 costs the most:
	// the parts in flight, the one filling, and the first, which the SDK grows
	// in a buffer of its own.
	WriterMemory = (partsInFlight + 3) * partSize
	// LocalWriterMemory is what a Writer holds on local disk.
	LocalWriterMemory = 64 << 10

	// closeGrace is how long a Close that is under way outlives its context. A request
	// that is broken off may still land, even after its file has been cleaned up.
	closeGrace = 5 * time.Second

	// writeIDKey names the object metadata by which WriteIfAbsent knows its own file.
	writeIDKey = "maintdwriteid"
)

func (s *blobStore) Create(ctx context.Context, location string) (Writer, error) {
	w := &fileWriter{ctx: ctx, fail: func(err error) error { return s.fail(ctx, "write", location, err) }}
	err := s.changeFile(ctx, "write", location, func(creating context.Context, f file) (err error) {
		upload, cancel := context.WithCancel(context.WithoutCancel(creating))
		w.cancel, w.detach = cancel, context.AfterFunc(ctx, cancel)
		upload, w.call = beginCall(upload, "write", location)
		w.resume = w.call.Pause()
		if w.blob, err = f.NewWriter(upload, f.key, f.writerOptions(partSize, false)); err != nil {
			w.detach()
			w.cancel()
			w.call.End(err)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return w, nil
}

func (s *blobStore) Write(ctx context.Context, location string, data []byte) error {
	return s.changeFile(ctx, "write", location, func(ctx context.Context, f file) error {
		return f.WriteAll(ctx, f.key, data, f.writerOptions(len(data)+1, false))
	})
}

func (s *blobStore) WriteIfAbsent(ctx context.Context, location string, data []byte) error {
	return s.changeFile(ctx, "create", location, func(ctx context.Context, f file) error {
		// Some S3-compatible stores ignore If-None-Match. Under a catalog's lock, this look alone
		// keeps another writer's file safe.
		if p, isS3 := f.provider.(s3Provider); isS3 && p.client.Options().BaseEndpoint != nil {
			pace.Request(ctx)
			if err := f.checkAbsent(ctx); err != nil {
				return err
			}
		}
		id := rand.Text()
		options := f.writerOptions(len(data)+1, true)
		options.Metadata = map[string]string{writeIDKey: id}
		err := f.WriteAll(ctx, f.key, data, options)
		if _, local := f.provider.(disk); err == nil || local {
			return err
		}
		// Even "precondition failed" proves nothing: the SDK may have repeated a
		// request that had landed. The file says whose it is.
		switch attributes, lookErr := f.attributes(ctx, f.Bucket, f.key); {
		case lookErr != nil:
			return fmt.Errorf("the outcome is unknown: %w", err)
		case attributes.Metadata[writeIDKey] == id:
			return nil
		default:
			return errExists
		}
	})
}

// checkAbsent fails with errExists if the file is there.
func (f file) checkAbsent(ctx context.Context) error {
	switch _, err := f.size(ctx); {
	case err == nil:
		return errExists
	case errors.Is(err, errMissing):
		return nil
	default:
		return err
	}
}

func (s *blobStore) Delete(ctx context.Context, location string) error {
	return s.changeFile(ctx, "delete", location, func(ctx context.Context, f file) error { return f.delete(ctx) })
}

// changeFile is withFile for a write or a delete, which must never reach a bucket itself or a
// directory's marker.
func (s *blobStore) changeFile(ctx context.Context, verb, location string, operation func(context.Context, file) error) error {
	stall.WorkAtStake(ctx)
	return s.withFile(ctx, verb, location, func(ctx context.Context, f file) error {
		if f.namesDirectory() {
			return errors.New("it is a directory, not a file")
		}
		return operation(ctx, f)
	})
}

func (f file) writerOptions(bufferSize int, ifAbsent bool) *blob.WriterOptions {
	return &blob.WriterOptions{
		ContentType:    "application/octet-stream",
		BufferSize:     min(bufferSize, partSize),
		MaxConcurrency: partsInFlight,
		IfNotExist:     ifAbsent,
		BeforeWrite:    f.before(f.key, ifAbsent),
	}
}

var errFinished = errors.New("the writer is closed")

type fileWriter struct {
	blob   *blob.Writer // nil once finished
	ctx    context.Context
	cancel context.CancelFunc // ends the upload
	detach func() bool        // keeps ctx from ending it
	fail   func(error) error
	err    error // why the file was not published

	// The upload's clock runs only while the caller waits for it, in Write and in Close.
	call   *stall.Call
	resume func()
}

func (w *fileWriter) Write(p []byte) (int, error) {
	if w.blob == nil {
		if w.err != nil {
			return 0, w.err
		}
		return 0, w.fail(errFinished)
	}
	n, err := 0, w.ctx.Err()
	if err == nil {
		w.resume()
		n, err = w.blob.Write(p)
		w.resume = w.call.Pause()
	}
	if err != nil {
		w.discard(err)
	}
	return n, w.err
}

func (w *fileWriter) Close() error {
	if w.blob == nil {
		return w.err
	}
	w.detach()
	if w.ctx.Err() != nil {
		w.discard(w.ctx.Err())
		return w.err
	}
	defer w.cancel()
	defer context.AfterFunc(w.ctx, func() { time.AfterFunc(closeGrace, w.cancel) })()
	w.resume()
	err := w.blob.Close()
	w.call.End(err)
	w.blob, w.err = nil, w.fail(err)
	return w.err
}

func (w *fileWriter) Abort() {
	if w.blob != nil {
		w.discard(errors.New("the file was discarded"))
	}
}

// discard closes the writer under a cancelled context, which is how gocloud aborts.
func (w *fileWriter) discard(reason error) {
	w.detach()
	w.cancel()
	_ = w.blob.Close()
	w.call.End(reason)
	w.blob, w.err = nil, w.fail(reason)
}
