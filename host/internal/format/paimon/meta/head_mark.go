package meta

import (
	"context"
	"fmt"

	"github.com/zeebo/xxh3"
)

// HeadMark identifies a snapshot, which its id alone does not: rollbacks and
// re-created tables reuse ids. The zero mark stands for no snapshot.
type HeadMark struct {
	ID   int64
	Hash uint64
}

const HeadMarkFormat = "1:%d:%x"

// MarkOf hashes fields and not the file, which a catalog may spell otherwise.
func MarkOf(s *Snapshot) HeadMark {
	if s == nil {
		return HeadMark{}
	}
	return HeadMark{
		s.ID, xxh3.HashString(fmt.Sprintln(s.BaseManifestList, s.DeltaManifestList, s.IndexManifest, s.CommitUser, s.TimeMillis)),
	}
}

func (m HeadMark) String() string { return fmt.Sprintf(HeadMarkFormat, m.ID, m.Hash) }

// HeadProber is a publisher with a cheaper test for a new head than Latest.
type HeadProber interface {
	IsHead(ctx context.Context, b *Branch, mark HeadMark) (bool, error)
}
