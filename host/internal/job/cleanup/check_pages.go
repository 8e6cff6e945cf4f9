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
	found, err := c.readParquet(ctx, file, size)
	if err != nil {
		return err
	}
	if tooLarge, lacksMemory := errors.AsType[*budget.TooLargeError](found.failure); lacksMemory {
		c.shortage.Note(tooLarge) // The check goes on, since a later file may need more.
		return nil
	}
	if found.failure != nil && fault.ClassOf(found.failure) != fault.Unsupported {
		c.report(table.Damage{Code: "unreadable_file", Location: file.Location, Detail: found.failure.Error()})
		return nil
	}
	if found.hasOtherRows(file) {
		detail := fmt.Sprintf("the file itself reads well, and the metadata is wrong: it records %d rows, and the file has %d; %s",
			file.Rows, found.rows, keepIt)
		c.report(table.Damage{Code: "wrong_row_count", Location: file.Location, Detail: detail})
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if found.failure != nil {
		c.result.Skipped.Note(table.Skip{Code: "pages_not_read", Reason: "only the size was checked: " + found.failure.Error()}, file.Location)
	} else {
		c.result.FilesRead++
	}
	return nil
}

const keepIt = "do not delete the file"

// reportWrongSize tells a Parquet file that is cut from one that is whole.
func (c *checker) reportWrongSize(ctx context.Context, file table.Audited, size int64) error {
	detail := fmt.Sprintf("it has %d bytes, and should have %d", size, file.Size)
	if file.Parquet && file.Part == nil {
		found, err := c.readParquet(ctx, file, size)
		if err != nil {
			return err
		}
		evidence := "its footer is whole"
		if c.result.Deep {
			evidence = "the file itself reads well"
		}
		switch {
		case found.failure != nil:
			detail += "; maintd cannot read it: " + found.failure.Error()
		case found.hasOtherRows(file):
			detail += fmt.Sprintf("; %s, with %d rows in place of %d, so the metadata is wrong or describes another file; %s",
				evidence, found.rows, file.Rows, keepIt)
		default:
			detail += fmt.Sprintf("; %s, so the metadata is wrong; %s", evidence, keepIt)
		}
	}
	c.report(table.Damage{Code: "wrong_size", Location: file.Location, Detail: detail})
	return nil
}

// reading is what came of reading a Parquet file.
type reading struct {
	rows    int64
	failure error
}

func (r reading) hasOtherRows(file table.Audited) bool {
	return r.failure == nil && file.Rows != table.Unknown && r.rows != file.Rows
}

// readParquet reads a file's footer and, in a deep check, its pages. Its error says nothing about the file.
func (c *checker) readParquet(ctx context.Context, file table.Audited, size int64) (found reading, _ error) {
	var start int64
	if file.Part != nil {
		start, size = file.Part.Offset, file.Part.Length
	}
	c.readers <- struct{}{}
	defer func() { <-c.readers }()
	var storeFailure error
	bytes := pq.Bytes{Size: size, ReadAt: func(ctx context.Context, p []byte, offset int64) error {
		err := c.files.ReadAt(ctx, file.Location, p, start+offset)
		storeFailure = cmp.Or(storeFailure, err)
		return err
	}}
	if c.result.Deep {
		found.rows, found.failure = rewrite.Scan(ctx, c.budget, bytes)
	} else {
		found.rows, found.failure = pq.CountRows(ctx, bytes)
	}
	if storeFailure != nil {
		return found, fmt.Errorf("reading %s: %w", file.Location, storeFailure)
	}
	return found, ctx.Err()
}
