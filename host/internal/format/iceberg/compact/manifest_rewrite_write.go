package compact

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"maintd/host/internal/format/iceberg/commit"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/table"
)

// runWriter rewrites a run of manifests in the order of their partitions.
// It takes as many partitions at a time as fit in memory, and for each such pass
// reads the manifests that have any of them.
type runWriter struct {
	*commit.Attempt
	run    []*manifestSummary
	pool   *manifest.Pool
	writer *manifest.Writer
}

func writeRun(ctx context.Context, a *commit.Attempt, run []*manifestSummary, target, memory int64) ([]*manifest.File, error) {
	var (
		headers []*manifest.Manifest
		sizes   []partitionSize
	)
	for _, s := range run {
		headers = append(headers, s.header)
		sizes = append(sizes, s.sizes...)
	}
	pool, err := manifest.NewPool(a.Base.FormatVersion, a.Layout.Specs[run[0].file().SpecID], headers)
	if err != nil {
		return nil, err
	}
	w := &runWriter{a, run, pool, a.ManifestWriter(ctx)}
	w.writer.TargetSize = target
	sizes = sumSizes(sizes)
	for len(sizes) > 0 {
		n, bytes := 1, sizes[0].bytes
		for ; n < len(sizes) && bytes+sizes[n].bytes <= memory; n++ {
			bytes += sizes[n].bytes
		}
		if err := w.pass(ctx, sizes[:n], bytes > memory); err != nil {
			return nil, err
		}
		sizes = sizes[n:]
	}
	written, err := w.writer.Close()
	if err != nil {
		return nil, err
	}
	return written, w.verify(ctx, written, digestOf(run))
}

// pass writes the entries of some partitions. One that alone outgrows the memory
// needs no sorting, and is streamed.
func (w *runWriter) pass(ctx context.Context, partitions []partitionSize, stream bool) error {
	var files []*manifest.File
	for _, s := range w.run {
		i, _ := slices.BinarySearchFunc(s.sizes, partitions[0].partitionOrder, compareToPartition)
		if i < len(s.sizes) && compareToPartition(s.sizes[i], partitions[len(partitions)-1].partitionOrder) <= 0 {
			files = append(files, s.file())
		}
	}
	type placed struct {
		place int
		*manifest.Held
	}
	var mu sync.Mutex
	held := make([][]placed, len(files))
	err := scan.EachManifest(ctx, w.Reader, w.Layout, files, nil, func(i int, m *manifest.Manifest) error {
		places := map[*table.Partition]int{}
		return m.EachLive(func(e *manifest.Entry) error {
			place, known := places[e.Partition]
			if !known {
				place, known = slices.BinarySearchFunc(partitions, orderOf(e.Partition), compareToPartition)
				if !known {
					place = -1
				}
				places[e.Partition] = place
			}
			if place < 0 {
				return nil
			}
			entry, err := w.pool.Hold(e)
			if err != nil || !stream {
				held[i] = append(held[i], placed{place, entry})
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			return w.pool.Carry(w.writer, entry)
		})
	})
	if err != nil {
		return err
	}
	all := slices.Concat(held...)
	slices.SortStableFunc(all, func(a, b placed) int { return a.place - b.place })
	for _, entry := range all {
		if err := w.pool.Carry(w.writer, entry.Held); err != nil {
			return err
		}
	}
	return nil
}

func compareToPartition(l partitionSize, r *partitionOrder) int {
	return comparePartitions(l.partitionOrder, r)
}

// verify reads the new manifests back, and checks that they have the entries of the old.
func (w *runWriter) verify(ctx context.Context, written []*manifest.File, want uint64) error {
	summaries, err := summarizeManifests(ctx, w.Attempt, written)
	if err == nil && digestOf(summaries) != want {
		return fmt.Errorf("the manifests that were to replace %s and its neighbours do not hold the same entries", w.run[0].file().Location)
	}
	return err
}

func digestOf(summaries []*manifestSummary) (digest uint64) {
	for _, s := range summaries {
		digest += s.digest
	}
	return digest
}
