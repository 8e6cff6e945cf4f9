package catalog

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/google/uuid"

	"maintd/host/internal/format/iceberg/commit"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/store"
)

const unusedFileTimeout = time.Minute

// commitBySwap writes the next metadata file, and has swap point the catalog at
// it. The file is removed again if that is certain to have failed.
func commitBySwap(
	ctx context.Context, st store.Store, base *meta.Table, change meta.Change, swap func(file string, data []byte) error,
) error {
	data, suffix, err := base.Apply(change)
	if err != nil {
		return err
	}
	file := base.NextFile(uuid.New(), suffix)
	err = cmp.Or(st.Write(ctx, file, data), ctx.Err())
	if err == nil {
		err = swap(file, data)
	}
	if err == nil || errors.Is(err, commit.ErrUncertain) {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), unusedFileTimeout)
	defer cancel()
	return errors.Join(err, st.Delete(ctx, file))
}
