package rewrite

import (
	"maintd/host/internal/base/fault"
	"maintd/host/internal/engine/rewrite/pq"
)

// Leeway says how an Input's Size or Rows may differ from the file. Some writers record one of them
// wrongly, and a Parquet file that is cut short has no footer. If both differ, it is another file.
type Leeway int

const (
	// Exact allows no difference.
	Exact Leeway = iota
	// ReadInSplits is for a file that Java's readers divide by its recorded size. It may have fewer rows
	// than recorded, and any size that those splits cover.
	ReadInSplits
	// ReadWhole is for a file that readers open as it is. It may have any size, or any number of rows.
	ReadWhole
)

// checkFigures compares an open file with what the table records. The file has its footer, so a
// difference is no sign of damage.
func (i Input) checkFigures(file *pq.File, size int64) error {
	switch {
	case size != i.Size && file.Rows != i.Rows:
		return fault.Unsupportedf("it has %d bytes and %d rows, and by the metadata should have %d and %d", size, file.Rows, i.Size, i.Rows)
	case file.Rows != i.Rows && i.Leeway == Exact, file.Rows > i.Rows && i.Leeway == ReadInSplits:
		return fault.Unsupportedf("it has %d rows, and by the metadata should have %d", file.Rows, i.Rows)
	case size != i.Size && i.Leeway == Exact:
		return fault.Unsupportedf("it has %d bytes, and by the metadata should have %d", size, i.Size)
	case size > i.Size && i.Leeway == ReadInSplits:
		middle, err := file.LastRowGroupMiddle()
		if err == nil && middle >= i.Size {
			err = fault.Unsupportedf("it has %d bytes, but the table records %d, so some readers miss its last rows", size, i.Size)
		}
		return err
	default:
		return nil
	}
}
