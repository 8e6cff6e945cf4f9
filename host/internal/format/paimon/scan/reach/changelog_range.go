package reach

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"

	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// With precommit-compact, Flink joins the changelog files of one checkpoint and partition, byte for
// byte, into compacted-changelog-ID$BUCKET-LENGTH.cc-FORMAT in the folder of BUCKET. That name stands for
// the first LENGTH bytes. Each other part is listed under its own bucket, with -OFFSET-LENGTH added to
// the name, and no file has that name. The parts of one file can belong to two snapshots.
var changelogRangeName = regexp.MustCompile(
	`^(compacted-changelog-[^$.]*\$(\d{1,9})-(\d{1,18}))(?:-(\d{1,18})-(\d{1,18}))?(\.[^.]+)$`)

// changelogRange is a changelog that is a part of a stored file.
type changelogRange struct {
	table.ByteRange
	// fileName and bucket are those of the stored file.
	fileName string
	bucket   int32
}

// parseChangelogRange returns nil for the name of an ordinary file.
func parseChangelogRange(name string) *changelogRange {
	if !strings.HasPrefix(name, "compacted-changelog-") {
		return nil
	}
	parts := changelogRangeName.FindStringSubmatch(name)
	if parts == nil {
		return nil
	}
	number := func(i int) int64 {
		n, _ := strconv.ParseInt(parts[i], 10, 64) // the pattern bounds the digits
		return n
	}
	r := &changelogRange{fileName: parts[1] + parts[6], bucket: int32(number(2))}
	r.Length = number(3)
	if parts[4] != "" {
		r.Offset, r.Length = number(4), number(5)
	}
	return r
}

// storedEntry returns an entry that locates the stored file.
func (r *changelogRange) storedEntry(listed *manifest.Entry) *manifest.Entry {
	stored := *listed
	stored.Bucket, stored.File.Name = r.bucket, r.fileName
	if external := listed.File.ExternalPath; external != nil {
		folder := store.Parent(*external)
		if strings.HasPrefix(path.Base(folder), "bucket-") {
			folder = store.Join(store.Parent(folder), fmt.Sprintf("bucket-%d", r.bucket))
		}
		stored.File.ExternalPath = new(store.Join(folder, r.fileName))
	}
	return &stored
}

// locateContent finds the file that holds an entry's rows, and says which part of it does if not all.
func (l *Locator) locateContent(
	ctx context.Context, on *BranchRefs, entry *manifest.Entry,
) (FilePlace, *table.ByteRange, error) {
	r := parseChangelogRange(entry.File.Name)
	if r == nil {
		place, err := l.LocateEntry(ctx, on, entry)
		return place, nil, err
	}
	place, err := l.LocateEntry(ctx, on, r.storedEntry(entry))
	return place, &r.ByteRange, err
}
