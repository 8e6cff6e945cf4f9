package cleanup

import (
	"context"
	"errors"
	"fmt"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/base/fault"
	"maintd/host/internal/engine/rewrite/pq"
	"maintd/host/internal/table"
)

var pageLimits = pq.ReadLimits{BatchRows: 8192, BatchBytes: 1 << 20, RangeBytes: 8 << 20}

// readDeeply decodes every page of a file by its own schema.
func (c *checker) readDeeply(ctx context.Context, file table.Audited, size int64) error {
	var start int64
	if file.Part != nil {
		start, size = file.Part.Offset, file.Part.Length
	}
	c.readers <- struct{}{}
	defer func() { <-c.readers }()
	for need := int64(1); ; {
		share, err := c.budget.Reserve(ctx, need)
		if err != nil {
			return err
		}
		r := &pageReader{ctx: ctx, share: share}
		rows, err := r.read(pq.Bytes{Size: size, ReadAt: func(ctx context.Context, p []byte, offset int64) error {
			return r.blameless(c.files.ReadAt(ctx, file.Location, p, start+offset))
		}})
		share.Release()
		if err == nil && file.Rows != table.Unknown && rows != file.Rows {
			err = fmt.Errorf("it has %d rows, and should have %d", rows, file.Rows)
		}
		switch {
		case errors.Is(r.failure, budget.ErrContended):
			need = min(2*r.charged, c.budget.Limit())
			continue
		case r.failure != nil:
			return fmt.Errorf("reading %s: %w", file.Location, r.failure)
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil && fault.ClassOf(err) != fault.Unsupported:
			c.report(table.Damage{Code: "unreadable_file", Location: file.Location, Detail: err.Error()})
			return nil
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		if err != nil {
			c.result.Skipped.Note(table.Skip{Code: "pages_not_read", Reason: "only the size was checked: " + err.Error()}, file.Location)
		} else {
			c.result.FilesRead++
		}
		return nil
	}
}

// pageReader is the pq.Resources of one file, read on one thread.
type pageReader struct {
	ctx     context.Context
	share   *budget.Reservation
	charged int64
	// failure is of storage or memory, and so says nothing about the file.
	failure error
}

func (r *pageReader) blameless(err error) error {
	if r.failure == nil {
		r.failure = err
	}
	return err
}

func (r *pageReader) Charge(bytes int64) error {
	r.charged += bytes
	if r.charged <= r.share.Bytes() {
		return nil
	}
	return r.blameless(r.share.GrowTo(r.ctx, r.charged))
}

func (r *pageReader) Each(n int, work func(int) error) error {
	for i := range n {
		if err := work(i); err != nil {
			return err
		}
	}
	return nil
}

func (r *pageReader) read(bytes pq.Bytes) (rows int64, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a page cannot be decoded: %v", cause)
		}
	}()
	reader := pq.NewReader(r, pageLimits)
	defer reader.Release()
	file, err := reader.Open(r.ctx, bytes)
	if err != nil {
		return 0, err
	} else if err := r.Charge(pageLimits.Memory(len(file.Layout.Leaves))); err != nil {
		return 0, err
	}
	reader.Select(file, file.Layout.Leaves)
	for {
		batch, err := reader.Next(r.ctx)
		if batch == nil {
			return rows, err
		}
		rows += int64(batch.Rows)
	}
}
