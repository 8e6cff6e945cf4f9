package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/store"
)

const unusedFileTimeout = time.Minute

// NextFile is where a catalog would put the metadata that follows base.
func NextFile(base *meta.Table, id uuid.UUID, suffix string) string {
	return store.Join(metadataDir(base), fmt.Sprintf("%05d-%s%s", versionIn(catalogName, base.File)+1, id, suffix))
}

// commitBySwap writes the next metadata file, and has swap point the catalog at
// it. The file is removed again if that is certain to have failed.
func commitBySwap(ctx context.Context, st store.Store, base *meta.Table, change meta.Change, swap func(file string, data []byte) error) error {
	data, suffix, err := base.Apply(change)
	if err != nil {
		return err
	}
	file := NextFile(base, uuid.New(), suffix)
	if err = cmp.Or(st.Write(ctx, file, data), ctx.Err()); err == nil {
		err = swap(file, data)
	}
	if err == nil || errors.Is(err, ErrUncertain) {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), unusedFileTimeout)
	defer cancel()
	return errors.Join(err, st.Delete(ctx, file))
}
