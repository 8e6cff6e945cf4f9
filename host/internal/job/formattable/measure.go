package formattable

import (
	"context"
	"time"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/table"
)

// Measure sums up files. Their rows are unknown unless there is no file, and then the time is.
func Measure(files []File) table.PartitionFigures {
	if len(files) == 0 {
		return table.PartitionFigures{}
	}
	figures := table.PartitionFigures{Rows: table.Unknown, Files: int64(len(files))}
	for _, file := range files {
		figures.Bytes += file.Size
		// Catalogs keep milliseconds.
		if at := file.Modified.Truncate(time.Millisecond).UTC(); at.After(figures.LastCreated) {
			figures.LastCreated = at
		}
	}
	return figures
}

// Measured is a partition as it was found.
type Measured struct {
	Partition
	Found table.PartitionFigures
	// Unreadable are the files whose rows could not be counted.
	Unreadable []Unreadable
}

// Unreadable is a file without a usable footer.
type Unreadable struct {
	Location string
	Err      error
}

// measure lists partitions and, if asked, counts their rows.
func (t *Table) measure(ctx context.Context, partitions []Partition, parallelism int, countRows bool) ([]Measured, error) {
	// Footers have a limit of their own, so that one large partition can use all of it.
	reading := make(chan struct{}, parallelism)
	return parallel.Map(ctx, parallelism, partitions, func(ctx context.Context, p Partition) (Measured, error) {
		files, err := Files(ctx, t.Store, p.Directory)
		m := Measured{Partition: p, Found: Measure(files)}
		if err != nil || !countRows {
			return m, err
		}
		type count struct {
			rows int64
			err  error
		}
		counts, err := parallel.Map(ctx, parallelism, files, func(ctx context.Context, file File) (count, error) {
			reading <- struct{}{}
			defer func() { <-reading }()
			rows, err := ParquetRows(ctx, t.Store, file)
			return count{rows, err}, nil
		})
		m.Found.Rows = 0
		for i, c := range counts {
			m.Found.Rows += c.rows
			if c.err != nil {
				m.Unreadable = append(m.Unreadable, Unreadable{files[i].Location, c.err})
			}
		}
		if len(m.Unreadable) > 0 {
			m.Found.Rows = table.Unknown
		}
		return m, err
	})
}

// differs reports whether to set the found figures would change the stored ones.
func (m Measured) differs() bool {
	found, stored := m.Found, m.Figures
	return found.Files != stored.Files || found.Bytes != stored.Bytes ||
		found.Rows != table.Unknown && found.Rows != stored.Rows ||
		!found.LastCreated.IsZero() && !found.LastCreated.Equal(stored.LastCreated)
}
