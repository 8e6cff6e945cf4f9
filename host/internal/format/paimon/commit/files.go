package commit

import (
	"context"
	"math"
	"strconv"
	"sync"

	"github.com/google/uuid"

	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/store/cache"
	"maintd/host/internal/table"
)

// MetadataFiles writes the manifests and lists of one commit, and can take them back.
type MetadataFiles struct {
	Table *meta.Table
	id    string

	mu      sync.Mutex // lets several files be named and written at once
	serial  int
	written []string
}

func NewMetadataFiles(t *meta.Table) *MetadataFiles {
	return &MetadataFiles{Table: t, id: uuid.NewString()}
}

func (f *MetadataFiles) NewName(prefix string) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.serial++
	return prefix + f.id + "-" + strconv.Itoa(f.serial-1)
}

func (f *MetadataFiles) write(ctx context.Context, name string, data []byte) error {
	location := f.Table.ManifestLocation(name)
	cache.RecentOf(ctx).Put(location, data)
	return f.WriteAt(ctx, location, data)
}

// WriteAt writes a file that is removed if the commit fails.
func (f *MetadataFiles) WriteAt(ctx context.Context, location string, data []byte) error {
	f.mu.Lock()
	f.written = append(f.written, location) // a write that fails may still land
	f.mu.Unlock()
	return f.Table.Store().Write(ctx, location, data)
}

func (f *MetadataFiles) count() int { return len(f.written) }

// RemoveSince removes the files that were written after count gave mark.
func (f *MetadataFiles) RemoveSince(ctx context.Context, mark int) error {
	err := rewrite.Remove(context.WithoutCancel(ctx), f.Table.Store(), f.written[mark:])
	if err == nil {
		f.written = f.written[:mark]
	}
	return err
}

func manifestCodec(base *Base) manifest.Codec {
	return manifest.Codec(base.Schema.Options.Word("manifest.compression", "zstd"))
}

// listFile is a manifest list as a snapshot names it.
type listFile struct {
	name string
	size int64
}

func (f *MetadataFiles) writeList(ctx context.Context, list []manifest.Meta, codec manifest.Codec) (listFile, error) {
	data, err := manifest.EncodeList(list, codec)
	if err != nil {
		return listFile{}, err
	}
	name := f.NewName("manifest-list-")
	return listFile{name, int64(len(data))}, f.write(ctx, name, data)
}

// Delta is a change's own manifests, with what its entries add up to.
type Delta struct {
	list        listFile
	rows        int64 // added less deleted
	maxSequence int64 // of the added files
	// Partitions is keyed by the partition's binary row.
	Partitions map[string]*meta.PartitionChange
}

func (d *Delta) Fold(entry *manifest.Entry) {
	partition := d.Partitions[string(entry.Partition)]
	if partition == nil {
		partition = &meta.PartitionChange{}
		d.Partitions[string(entry.Partition)] = partition
	}
	sign := int64(-1)
	if entry.Kind == manifest.Add {
		sign, d.maxSequence = 1, max(d.maxSequence, entry.File.MaxSequence)
		if created := entry.File.Created; created != nil && created.After(partition.LastCreated) {
			partition.LastCreated = *created
		}
	}
	d.rows += sign * entry.File.Rows
	partition.Rows += sign * entry.File.Rows
	partition.Bytes += sign * entry.File.Size
	partition.Files += sign
	partition.TotalBuckets = entry.TotalBuckets
}

// amount is what the delta adds to the table's totals.
func (d *Delta) amount() (sum table.Amount) {
	for _, partition := range d.Partitions {
		sum = sum.Plus(table.Amount{Files: partition.Files, Bytes: partition.Bytes})
	}
	return sum
}

// manifestBufferBytes of entries in memory make a manifest of a few MiB.
const manifestBufferBytes = 32 << 20

// entrySource is the part of a Change that makes its manifests.
type entrySource interface {
	Entries(ctx context.Context, base *Base, emit func(*manifest.Entry) error) error
}

type entryList []manifest.Entry

func (l entryList) Entries(_ context.Context, _ *Base, emit func(*manifest.Entry) error) error {
	return EmitAll(l, emit)
}

// WriteChangelog writes the manifests of some changelog files, which readers take in order.
func (f *MetadataFiles) WriteChangelog(ctx context.Context, base *Base, files []manifest.Entry) (*Delta, error) {
	return f.writeDelta(ctx, entryList(files), base)
}

// SetAsChangelog gives a snapshot what WriteChangelog wrote.
func (d *Delta) SetAsChangelog(next *meta.Snapshot) {
	next.ChangelogList, next.ChangelogListSize, next.ChangelogRecordCount = d.list.name, &d.list.size, &d.rows
}

func (f *MetadataFiles) writeDelta(ctx context.Context, change entrySource, base *Base) (*Delta, error) {
	var (
		d        = &Delta{maxSequence: math.MinInt64, Partitions: map[string]*meta.PartitionChange{}}
		list     []manifest.Meta
		buffer   []manifest.Entry
		buffered int
		sum      = &meta.ManifestSum{}
	)
	flush := func() error {
		if len(buffer) == 0 {
			return nil
		}
		data, listed, err := manifest.Encode(f.NewName("manifest-"), buffer, base.Schema.PartitionTypes(), manifestCodec(base))
		if err != nil {
			return err
		}
		f.Table.TotalsCache.Put(f.Table.ManifestLocation(listed.Name), sum)
		sum = &meta.ManifestSum{}
		list, buffer, buffered = append(list, listed), buffer[:0], 0
		return f.write(ctx, listed.Name, data)
	}
	err := change.Entries(ctx, base, func(entry *manifest.Entry) error {
		const bytesBesideStats = 800
		d.Fold(entry)
		sum.Count(entry)
		buffer = append(buffer, *entry)
		buffered += bytesBesideStats + len(entry.File.ValueStats.Min) + len(entry.File.ValueStats.Max)
		if buffered < manifestBufferBytes {
			return nil
		}
		return flush()
	})
	if err != nil {
		return nil, err
	}
	if err := flush(); err != nil {
		return nil, err
	}
	if d.list, err = f.writeList(ctx, list, manifestCodec(base)); err != nil {
		return nil, err
	}
	return d, nil
}
