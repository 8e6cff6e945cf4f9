package inspect

import (
	"fmt"
	"slices"
	"strconv"

	"maintd/host/internal/table"
)

// Deletes tells Iceberg's delete files apart, as table.DeleteFigures does.
type Deletes struct {
	EqualityFiles int64 `json:"equality_files"`
	SurplusFiles  int64 `json:"surplus_files"`
	DanglingFiles int64 `json:"dangling_files"`
	// MostDeleted is the highest share of one data file's rows that its own deletes remove.
	MostDeleted float64 `json:"most_deleted"`
}

func deletesOf(d *table.DeleteFigures) *Deletes {
	if d == nil {
		return nil
	}
	return &Deletes{
		EqualityFiles: d.Equality, SurplusFiles: d.Surplus, DanglingFiles: d.Dangling,
		MostDeleted: slices.Max(d.MostDeleted[:]),
	}
}

// describe prints the number of delete files, and their kinds if any could be removed.
func (d *Deletes) describe(files int64) string {
	if d == nil || d.EqualityFiles+d.SurplusFiles+d.DanglingFiles == 0 {
		return strconv.FormatInt(files, 10)
	}
	return fmt.Sprintf("%d: %d equality, %d surplus, %d dangling", files, d.EqualityFiles, d.SurplusFiles, d.DanglingFiles)
}
