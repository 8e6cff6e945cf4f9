package cleanup

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/base/fault"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/pq"
	"maintd/host/internal/table"
)

// readDeeply decodes every page of a file by its own schema.
func (c *checker) readDeeply(ctx context.Context, file table.Audited, size int64) error {
	var start int64
	if file.Part != nil {
		start, size = file.Part.Offset, file.Part.Length
	}
	c.readers <- struct{}{}
	defer func() { <-c.readers }()
	var storeFailure error // which says nothing about the file
	rows, err := rewrite.Scan(ctx, c.budget, pq.Bytes{Size: size, ReadAt: func(ctx context.Context, p []byte, offset int64) error {
		err := c.files.ReadAt(ctx, file.Location, p, start+offset)
		storeFailure = cmp.Or(storeFailure, err)
		return err
	}})
	if err == nil && file.Rows != table.Unknown && rows != file.Rows {
		err = fmt.Errorf("it has %d rows, and should have %d", rows, file.Rows)
	}
	tooLarge, lacksMemory := errors.AsType[*budget.TooLargeError](err)
	switch {
	case storeFailure != nil:
		return fmt.Errorf("reading %s: %w", file.Location, storeFailure)
	case ctx.Err() != nil:
		return ctx.Err()
	case lacksMemory:
		c.shortage.Note(tooLarge) // The check goes on, since a later file may need more.
		return nil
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
