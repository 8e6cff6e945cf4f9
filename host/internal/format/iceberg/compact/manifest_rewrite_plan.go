package compact

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/iceberg/commit"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/table"
)

// partitionOrder is the key by which partitions are sorted into manifests.
type partitionOrder struct {
	group  string
	values []schema.Value
}

func orderOf(p *table.Partition) *partitionOrder {
	return &partitionOrder{manifest.GroupKey(p), p.Values}
}

func comparePartitions(a, b *partitionOrder) int {
	return cmp.Or(cmp.Compare(a.group, b.group), slices.CompareFunc(a.values, b.values, schema.Compare))
}

// manifestSummary is the partitions that one manifest holds. The list's bounds will not do: they are
// per field, and say nothing of the order of whole partitions.
type manifestSummary struct {
	header *manifest.Manifest
	// sizes has each partition once, in order.
	sizes []partitionSize
	// digest covers the entries, in any order.
	digest uint64
}

// partitionSize is the memory that a partition's entries take when they are held.
type partitionSize struct {
	*partitionOrder
	bytes int64
}

func (s *manifestSummary) file() *manifest.File   { return s.header.File }
func (s *manifestSummary) first() *partitionOrder { return s.sizes[0].partitionOrder }
func (s *manifestSummary) last() *partitionOrder  { return s.sizes[len(s.sizes)-1].partitionOrder }

// sumSizes sorts by partition, and adds up the sizes of each.
func sumSizes(sizes []partitionSize) []partitionSize {
	slices.SortFunc(sizes, func(a, b partitionSize) int { return comparePartitions(a.partitionOrder, b.partitionOrder) })
	var joined []partitionSize
	for _, l := range sizes {
		if last := len(joined) - 1; last >= 0 && comparePartitions(joined[last].partitionOrder, l.partitionOrder) == 0 {
			joined[last].bytes += l.bytes
		} else {
			joined = append(joined, l)
		}
	}
	return joined
}

func summarizeManifests(ctx context.Context, a *commit.Attempt, files []*manifest.File) ([]*manifestSummary, error) {
	summaries := make([]*manifestSummary, len(files))
	err := scan.EachManifest(ctx, a.Reader, a.Layout, files, nil, func(i int, m *manifest.Manifest) error {
		bytes, keys := map[*table.Partition]int64{}, map[*table.Partition]string{}
		var digest uint64
		err := m.EachLive(func(e *manifest.Entry) error {
			if bytes[e.Partition] == 0 {
				keys[e.Partition] = manifest.PartitionKey(e.Partition)
			}
			bytes[e.Partition] += e.EncodedLen()
			digest += xxh3.HashString(fmt.Sprintln(e.Location, keys[e.Partition], e.Content, e.SnapshotID, e.Sequence, e.Rows, e.Size))
			return nil
		})
		var sizes []partitionSize
		for partition, n := range bytes {
			sizes = append(sizes, partitionSize{orderOf(partition), n})
		}
		summaries[i] = &manifestSummary{m.WithoutEntries(), sumSizes(sizes), digest}
		return err
	})
	return summaries, err
}

// planRuns returns the runs of manifests to rewrite, given those of one spec
// and content. A manifest stays if it has a good size, and either holds one
// partition or overlaps no other. Between those, each run becomes full manifests
// and one small one, which a second plan finds alone and leaves.
func planRuns(summaries []*manifestSummary, target int64) (runs [][]*manifestSummary) {
	const lastBlock = 128 << 10 // by which a writer may overshoot
	tooLarge := func(s *manifestSummary) bool { return s.file().Length > 2*target+lastBlock && s.file().LiveFiles != 1 }
	wellSized := func(s *manifestSummary) bool { return s.file().Length >= target*3/4 && !tooLarge(s) }
	summaries = slices.DeleteFunc(slices.Clone(summaries), func(s *manifestSummary) bool { return wellSized(s) && len(s.sizes) == 1 })
	slices.SortStableFunc(summaries, func(a, b *manifestSummary) int {
		return cmp.Or(comparePartitions(a.first(), b.first()), comparePartitions(a.last(), b.last()))
	})

	var run []*manifestSummary
	finish := func() {
		if len(run) > 1 || len(run) == 1 && tooLarge(run[0]) {
			runs = append(runs, run)
		}
		run = nil
	}
	var reach *partitionOrder // the last partition of any manifest so far
	for i, s := range summaries {
		overlaps := reach != nil && comparePartitions(reach, s.first()) > 0 ||
			i+1 < len(summaries) && comparePartitions(s.last(), summaries[i+1].first()) > 0
		stays := wellSized(s) && !overlaps
		if stays || reach != nil && reach.group < s.first().group {
			finish()
		}
		if !stays {
			run = append(run, s)
		}
		if reach == nil || comparePartitions(s.last(), reach) > 0 {
			reach = s.last()
		}
	}
	finish()
	return runs
}
