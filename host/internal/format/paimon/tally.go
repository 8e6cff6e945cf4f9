package paimon

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/paimon/binaryrow"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

const (
	// tallyVersion changes with savedTally, table.Figures and table.SizeLimits.
	tallyVersion = 1
	// maxTallySteps is how many snapshots are worth following; beyond, a scan is cheaper.
	maxTallySteps = 2000
)

// savedTally is a tally as it is stored.
type savedTally struct {
	Version int
	Head    headMark
	// Irregular says that some DELETE does not cancel exactly one ADD, so that
	// deltas cannot be trusted to add up.
	Irregular bool
	// Files and Vectors are keyed by the partition's binary row.
	Files         map[string]*partitionFiles
	IndexManifest string
	Vectors       map[string]partitionVectors
}

type partitionFiles struct {
	Figures table.Figures
	Levels  map[table.BucketLevel]int64
}

type partitionVectors struct{ Count, Rows int64 }

func (t *paimonTable) Tally(ctx context.Context, branchName string, saved []byte) (*table.Tally, error) {
	b, err := t.openBranch(ctx, branchName)
	if err != nil {
		return nil, err
	}
	return againIfExpired(ctx, func() (*table.Tally, error) { return b.tally(ctx, saved) })
}

func (b *branch) tally(ctx context.Context, saved []byte) (*table.Tally, error) {
	s, err := b.describeHead(ctx)
	if err != nil {
		return nil, err
	}
	tally := decodeTally(saved)
	if tally == nil || tally.Head != markOf(s.snapshot) {
		if tally, err = b.bringUpToDate(ctx, tally, s); err != nil {
			return nil, err
		}
		var encoded bytes.Buffer
		if err := gob.NewEncoder(&encoded).Encode(tally); err != nil {
			return nil, err
		}
		saved = encoded.Bytes()
	}
	result := &table.Tally{Info: s.info, Token: tally.Head.String(), Saved: saved}
	if result.Partitions, err = tally.partitions(s); err != nil {
		return nil, fmt.Errorf("a partition of snapshot %d: %w", tally.Head.ID, err)
	}
	result.Info.DeleteFiles = int(result.Total().DeleteFiles)
	return result, nil
}

// describeHead is a scan that stops before it reads any manifest.
func (b *branch) describeHead(ctx context.Context) (*scan, error) {
	s, err := b.startScan(ctx, nil)
	if err != nil {
		return nil, err
	}
	if s.manifests, err = b.manifests(ctx, s.snapshot); err != nil {
		return nil, err
	}
	s.info = s.describe(s.schemas.current)
	return s, nil
}

// decodeTally returns nil for what it cannot use.
func decodeTally(saved []byte) *savedTally {
	tally := &savedTally{Files: map[string]*partitionFiles{}}
	if err := gob.NewDecoder(bytes.NewReader(saved)).Decode(tally); err != nil || tally.Version != tallyVersion {
		return nil
	}
	return tally
}

func (b *branch) bringUpToDate(ctx context.Context, tally *savedTally, head *scan) (*savedTally, error) {
	advanced, err := b.advance(ctx, tally, head)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	if !advanced {
		b.log.Debug("counting the table's files afresh", "table", b.dir)
		tally = &savedTally{Version: tallyVersion, Files: map[string]*partitionFiles{}}
		_, err := foldLive(ctx, b.readEntries, head.manifests, func(_ int, entry *manifest.Entry, live bool) {
			if live {
				tally.count(entry, 1)
			} else {
				tally.count(entry, 0)
			}
		})
		if err != nil {
			return nil, err
		}
		tally.Irregular = !tally.settle(head.manifests)
	}
	tally.Head = markOf(head.snapshot)
	return tally, b.countVectors(ctx, tally, head.snapshot)
}

// advance applies the deltas since the tally's snapshot. It spoils the tally if
// it reports false: after a rollback, a gap, or in another table of the same name.
func (b *branch) advance(ctx context.Context, tally *savedTally, head *scan) (bool, error) {
	if tally == nil || tally.Irregular || tally.Head.ID == 0 || head.snapshot == nil {
		return false, nil
	}
	behind := head.snapshot.ID - tally.Head.ID
	if behind <= 0 || behind > maxTallySteps {
		return false, nil
	}
	line := make([]*snapshot, behind+1)
	err := parallel.Range(ctx, parallelReads, int(behind), func(ctx context.Context, i int) (err error) {
		line[i], err = b.snapshot(ctx, tally.Head.ID+int64(i))
		return err
	})
	if err != nil || markOf(line[0]) != tally.Head {
		return false, err
	}
	// A rollback takes the head first, so while that stands these are its ancestors.
	if line[behind], err = b.snapshot(ctx, head.snapshot.ID); err != nil || markOf(line[behind]) != markOf(head.snapshot) {
		return false, err
	}

	var mu sync.Mutex
	follows := make([]bool, behind)
	err = parallel.Range(ctx, parallelReads, int(behind), func(ctx context.Context, i int) error {
		child := line[i+1]
		delta, err := b.manifestList(ctx, child.DeltaManifestList, child.DeltaManifestListSize)
		if err != nil {
			return err
		}
		step, err := b.readStep(ctx, delta, func(entry *manifest.Entry) {
			mu.Lock()
			defer mu.Unlock()
			tally.count(entry, signedAmount(entry).Files)
		})
		follows[i] = step.leadsFrom(line[i], child)
		return err
	})
	return err == nil && !slices.Contains(follows, false) && tally.settle(head.manifests), err
}

// count adds a file n times. As in Java, a deleted file still dates its partition.
func (t *savedTally) count(entry *manifest.Entry, n int64) {
	p := t.Files[string(entry.Partition)]
	if p == nil {
		p = &partitionFiles{Levels: map[table.BucketLevel]int64{}}
		t.Files[string(entry.Partition)] = p
	}
	file, figures := &entry.File, &p.Figures
	figures.Files += n
	figures.Bytes += n * file.Size
	figures.Rows += n * file.Rows
	bin := &figures.Histogram[table.SizeBin(file.Size)]
	*bin = bin.Plus(table.Amount{Files: n, Bytes: n * file.Size})
	p.Levels[table.BucketLevel{Bucket: int(entry.Bucket), Level: int(file.Level)}] += n
	if file.Created != nil && file.Created.After(figures.LastCreated) {
		figures.LastCreated = file.Created.UTC()
	}
}

// settle drops what is empty, and reports whether the rest is possible and
// agrees with the manifest list.
func (t *savedTally) settle(manifests []manifest.Meta) bool {
	var files int64
	possible := true
	for key, p := range t.Files {
		files += p.Figures.Files
		for place, n := range p.Levels {
			if possible = possible && n >= 0; n == 0 {
				delete(p.Levels, place)
			}
		}
		for _, bin := range p.Figures.Histogram {
			possible = possible && (bin.Files > 0 || bin == table.Amount{})
		}
		if p.Figures.Files == 0 {
			delete(t.Files, key)
		}
	}
	return possible && files == netFiles(manifests)
}

func (b *branch) countVectors(ctx context.Context, tally *savedTally, head *snapshot) error {
	if head == nil || head.IndexManifest == tally.IndexManifest {
		return nil
	}
	indexes, err := b.indexEntries(ctx, head)
	if err != nil {
		return err
	}
	tally.IndexManifest, tally.Vectors = head.IndexManifest, map[string]partitionVectors{}
	for _, index := range indexes {
		for _, vector := range index.Vectors {
			if vector != nil {
				sum := tally.Vectors[string(index.Partition)]
				tally.Vectors[string(index.Partition)] = partitionVectors{sum.Count + 1, table.AddCounts(sum.Rows, orUnknown(vector.Cardinality))}
			}
		}
	}
	return nil
}

func (t *savedTally) partitions(s *scan) ([]table.PartitionTally, error) {
	keys, types := slices.Collect(maps.Keys(t.Files)), s.schemas.current.PartitionTypes()
	values := make(map[string][]schema.Value, len(keys))
	for _, key := range keys {
		var err error
		if values[key], err = binaryrow.Decode([]byte(key), types); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(keys, func(a, b string) int {
		return cmp.Or(slices.CompareFunc(values[a], values[b], schema.Compare), cmp.Compare(a, b))
	})
	partitions := make([]table.PartitionTally, len(keys))
	for i, key := range keys {
		p := &partitions[i]
		p.Partition, p.Figures = &table.Partition{Spec: s.info.Spec, Values: values[key]}, t.Files[key].Figures
		p.DeleteFiles, p.DeletedRows = t.Vectors[key].Count, t.Vectors[key].Rows
		if len(s.info.PrimaryKey) > 0 {
			p.Levels = t.Files[key].Levels
		}
	}
	return partitions, nil
}
