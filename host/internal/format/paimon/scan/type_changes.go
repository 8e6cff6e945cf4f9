package scan

import (
	"errors"
	"maps"
	"slices"

	"maintd/host/internal/format/paimon/cast"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/table"
)

// typeSkipReason says why a file's values cannot be cast to the current schema, or returns nil.
func typeSkipReason(file *manifest.DataFile, written *meta.FileSchema) *table.Skip {
	if len(written.Evolution.Refusals) == 0 {
		return written.SkipReason
	}
	for _, id := range slices.Sorted(maps.Keys(written.Evolution.Refusals)) {
		err := written.Evolution.Refusals[id]
		if file.WriteColumns != nil && !slices.Contains(*file.WriteColumns, written.ColumnNames[id]) {
			continue
		}
		remedy := "; change the type back, or overwrite the file's rows"
		if errors.Is(err, cast.ErrTimeZone) {
			remedy = "; compact the file once with Paimon, in the right time zone"
		}
		return &table.Skip{Code: "type_change", Reason: err.Error() + remedy}
	}
	return written.SkipReason
}
