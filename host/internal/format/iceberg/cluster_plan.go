package iceberg

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/table"
)

// rank is a partition's place in the order of clustering.
type rank struct {
	shelf  string
	values []schema.Value
}

func rankOf(p *table.Partition) *rank {
	return &rank{manifest.Shelf(p), p.Values}
}

func compareRanks(a, b *rank) int {
	return cmp.Or(cmp.Compare(a.shelf, b.shelf), slices.CompareFunc(a.values, b.values, schema.Compare))
}

// survey is what a reading of one manifest found. The list's bounds will not do:
// they are per field, and say nothing of the order of whole partitions.
type survey struct {
	outline *manifest.Manifest
	// loads has each partition once, in order.
	loads []load
	// digest covers the entries, in any order.
	digest uint64
}

// load is the memory that a partition's entries take when they are held.
type load struct {
	*rank
	bytes int64
}

func (s *survey) file() *manifest.File { return s.outline.File }
func (s *survey) first() *rank         { return s.loads[0].rank }
func (s *survey) last() *rank          { return s.loads[len(s.loads)-1].rank }

// sumLoads orders loads, and joins those of one partition.
func sumLoads(loads []load) []load {
	slices.SortFunc(loads, func(a, b load) int { return compareRanks(a.rank, b.rank) })
	var joined []load
	for _, l := range loads {
		if last := len(joined) - 1; last >= 0 && compareRanks(joined[last].rank, l.rank) == 0 {
			joined[last].bytes += l.bytes
		} else {
			joined = append(joined, l)
		}
	}
	return joined
}

func surveyManifests(ctx context.Context, a *attempt, files []*manifest.File) ([]*survey, error) {
	surveys := make([]*survey, len(files))
	err := eachManifest(ctx, a.reader, a.layout, files, func(*manifest.File) bool { return true }, func(i int, m *manifest.Manifest) error {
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
		var loads []load
		for partition, n := range bytes {
			loads = append(loads, load{rankOf(partition), n})
		}
		surveys[i] = &survey{m.Outline(), sumLoads(loads), digest}
		return err
	})
	return surveys, err
}

// planClusters returns the runs of manifests to rewrite, given those of one spec
// and content. A manifest stays if it has a good size, and either holds one
// partition or overlaps no other. Between those, each run becomes full manifests
// and one small one, which a second plan finds alone and leaves.
func planClusters(surveys []*survey, target int64) (runs [][]*survey) {
	const lastBlock = 128 << 10 // by which a writer may overshoot
	tooLarge := func(s *survey) bool { return s.file().Length > 2*target+lastBlock && s.file().LiveFiles != 1 }
	wellSized := func(s *survey) bool { return s.file().Length >= target*3/4 && !tooLarge(s) }
	surveys = slices.DeleteFunc(slices.Clone(surveys), func(s *survey) bool { return wellSized(s) && len(s.loads) == 1 })
	slices.SortStableFunc(surveys, func(a, b *survey) int {
		return cmp.Or(compareRanks(a.first(), b.first()), compareRanks(a.last(), b.last()))
	})

	var run []*survey
	finish := func() {
		if len(run) > 1 || len(run) == 1 && tooLarge(run[0]) {
			runs = append(runs, run)
		}
		run = nil
	}
	var reach *rank // the last partition of any manifest so far
	for i, s := range surveys {
		overlaps := reach != nil && compareRanks(reach, s.first()) > 0 ||
			i+1 < len(surveys) && compareRanks(s.last(), surveys[i+1].first()) > 0
		stays := wellSized(s) && !overlaps
		if stays || reach != nil && reach.shelf < s.first().shelf {
			finish()
		}
		if !stays {
			run = append(run, s)
		}
		if reach == nil || compareRanks(s.last(), reach) > 0 {
			reach = s.last()
		}
	}
	finish()
	return runs
}
