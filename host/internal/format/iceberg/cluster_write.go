package iceberg

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/table"
)

// clusterWriter rewrites a run of manifests in the order of their partitions.
// It takes as many partitions at a time as fit in memory, and for each such pass
// reads the manifests that have any of them.
type clusterWriter struct {
	*attempt
	run    []*survey
	pool   *manifest.Pool
	writer *manifest.Writer
}

func writeCluster(ctx context.Context, a *attempt, run []*survey, target, memory int64) ([]*manifest.File, error) {
	var (
		outlines []*manifest.Manifest
		loads    []load
	)
	for _, s := range run {
		outlines, loads = append(outlines, s.outline), append(loads, s.loads...)
	}
	pool, err := manifest.NewPool(a.base.FormatVersion, a.layout.Specs[run[0].file().SpecID], outlines)
	if err != nil {
		return nil, err
	}
	w := &clusterWriter{a, run, pool, a.manifestWriter(ctx)}
	w.writer.TargetSize = target
	for loads = sumLoads(loads); len(loads) > 0; {
		n, bytes := 1, loads[0].bytes
		for ; n < len(loads) && bytes+loads[n].bytes <= memory; n++ {
			bytes += loads[n].bytes
		}
		if err := w.pass(ctx, loads[:n], bytes > memory); err != nil {
			return nil, err
		}
		loads = loads[n:]
	}
	written, err := w.writer.Close()
	if err != nil {
		return nil, err
	}
	return written, w.verify(ctx, written, digestOf(run))
}

// pass writes the entries of some partitions. One that alone outgrows the memory
// needs no sorting, and is streamed.
func (w *clusterWriter) pass(ctx context.Context, partitions []load, stream bool) error {
	var files []*manifest.File
	for _, s := range w.run {
		i, _ := slices.BinarySearchFunc(s.loads, partitions[0].rank, compareLoad)
		if i < len(s.loads) && compareLoad(s.loads[i], partitions[len(partitions)-1].rank) <= 0 {
			files = append(files, s.file())
		}
	}
	type placed struct {
		place int
		*manifest.Held
	}
	var mu sync.Mutex
	held := make([][]placed, len(files))
	err := eachManifest(ctx, w.reader, w.layout, files, func(*manifest.File) bool { return true }, func(i int, m *manifest.Manifest) error {
		places := map[*table.Partition]int{}
		return m.EachLive(func(e *manifest.Entry) error {
			place, known := places[e.Partition]
			if !known {
				if place, known = slices.BinarySearchFunc(partitions, rankOf(e.Partition), compareLoad); !known {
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

func compareLoad(l load, r *rank) int { return compareRanks(l.rank, r) }

// verify reads the new manifests back, and holds them to the entries of the old.
func (w *clusterWriter) verify(ctx context.Context, written []*manifest.File, want uint64) error {
	surveys, err := surveyManifests(ctx, w.attempt, written)
	if err == nil && digestOf(surveys) != want {
		return fmt.Errorf("the manifests that were to replace %s and its neighbours do not hold the same entries", w.run[0].file().Location)
	}
	return err
}

func digestOf(surveys []*survey) (digest uint64) {
	for _, s := range surveys {
		digest += s.digest
	}
	return digest
}
