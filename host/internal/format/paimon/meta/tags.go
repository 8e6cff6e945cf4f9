package meta

import (
	"context"
	"strings"

	"maintd/host/internal/store"
)

const TagPrefix = "tag-"

// Tag is a named copy of a snapshot. The copy's file has the tag's own keys too.
type Tag struct {
	*Snapshot
	Name string
}

func (b *Branch) TagLocation(name string) string { return store.Join(b.Dir, "tag", TagPrefix+name) }

// ReadTags returns a branch's tags by name, without any that were deleted since the listing.
func (b *Branch) ReadTags(ctx context.Context) ([]Tag, error) {
	entries, err := ListFiles(ctx, b.store, store.Join(b.Dir, "tag"), TagPrefix)
	if err != nil {
		return nil, err
	}
	return b.ReadListedTags(ctx, entries, FailOnDamage)
}

func (b *Branch) ReadListedTags(ctx context.Context, entries []store.Entry, onDamage DamageHandler) (tags []Tag, err error) {
	copies, err := b.ReadSnapshots(ctx, store.Join(b.Dir, "tag"), entries, onDamage)
	for i, s := range copies {
		if s != nil {
			tags = append(tags, Tag{s, strings.TrimPrefix(entries[i].Name, TagPrefix)})
		}
	}
	return tags, err
}

const successFolder = "tag-success-file"

func (b *Branch) SuccessLocation(name string) string {
	return store.Join(b.Dir, "tag", successFolder, name+"_SUCCESS")
}
