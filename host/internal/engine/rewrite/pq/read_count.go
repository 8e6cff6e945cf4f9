package pq

import (
	"context"
	"errors"
)

// CountRows reads a file's footer, outside any budget.
func CountRows(ctx context.Context, bytes Bytes) (int64, error) {
	reader := NewReader(footerResources{}, ReadLimits{})
	defer reader.Release()
	file, err := reader.Open(ctx, bytes)
	if err != nil {
		return 0, err
	}
	return file.Rows, nil
}

// footerResources is enough of Resources to open a file.
type footerResources struct{ Resources }

func (footerResources) Charge(bytes int64) error {
	if bytes > maxFooterBytes {
		return errors.New("its footer is too large")
	}
	return nil
}
