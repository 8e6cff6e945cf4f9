package formattable

import (
	"context"
	"fmt"

	"maintd/host/internal/base/text"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/pq"
	"maintd/host/internal/store"
)

// footerMemory limits one footer, read and parsed.
const footerMemory = 64 << 20

// ParquetRows reads a file's row count from its footer.
func ParquetRows(ctx context.Context, st store.Store, file File) (int64, error) {
	rows, _, err := readFooter(ctx, st, file)
	return rows, err
}

func readFooter(ctx context.Context, st store.Store, file File) (rows int64, columns []*column.Node, _ error) {
	reader := pq.NewReader(&footerResources{}, pq.ReadLimits{})
	defer reader.Release()
	opened, err := reader.Open(ctx, pq.Bytes{Size: file.Size, ReadAt: func(ctx context.Context, p []byte, offset int64) error {
		return st.ReadAt(ctx, file.Location, p, offset)
	}})
	if err != nil {
		return 0, nil, err
	}
	return opened.Rows, opened.Layout.Root.Children, nil
}

type footerResources struct{ held int64 }

func (r *footerResources) Charge(bytes int64) error {
	if r.held+bytes > footerMemory {
		return fmt.Errorf("its footer takes more than the limit of %s", text.Size(footerMemory))
	}
	r.held += bytes
	return nil
}

func (*footerResources) Each(n int, work func(int) error) (err error) {
	for i := 0; i < n && err == nil; i++ {
		err = work(i)
	}
	return err
}
