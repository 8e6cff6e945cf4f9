package commit

import (
	"context"
	"fmt"
	"os"
	"strings"

	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/store"
)

// fence makes an existing snapshot on local disk final.
//
// Java and Python writers write .snapshot-N.<uuid>.tmp, see that snapshot-N is
// absent, and rename over it. So whoever can still replace snapshot-N has such a
// file now. Without it their rename fails, and they retry on the next id as
// after any lost race.
func fence(ctx context.Context, b *meta.Branch, id int64) error {
	// Store.List would also stat every snapshot, which takes ten times as long and
	// loses the race against a busy writer.
	dir, err := os.Open(store.LocalPath(b.SnapshotDir()))
	if err != nil {
		return err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1) // os.ReadDir would sort them too.
	if err != nil {
		return err
	}
	prefix := fmt.Sprintf(".%s%d.", meta.SnapshotPrefix, id)
	for _, name := range names {
		if strings.HasPrefix(name, prefix) && strings.HasSuffix(name, ".tmp") {
			if err := b.Store().Delete(ctx, store.Join(b.SnapshotDir(), name)); err != nil {
				return err
			}
		}
	}
	return nil
}
