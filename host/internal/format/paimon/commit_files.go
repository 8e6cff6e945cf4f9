package paimon

import (
	"context"
	"math"
	"strconv"
	"time"

	"github.com/google/uuid"

	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/table"
)

// metadataFiles writes the manifests and lists of one commit, and can take them back.
type metadataFiles struct {
	table   *paimonTable
	id      string
	serial  int
	written []string
}

func newMetadataFiles(t *paimonTable) *metadataFiles {
	return &metadataFiles{table: t, id: uuid.NewString()}
}

func (f *metadataFiles) newName(prefix string) string {
	f.serial++
	return prefix + f.id + "-" + strconv.Itoa(f.serial-1)
}

func (f *metadataFiles) write(ctx context.Context, name string, data []byte) error {
	return f.writeAt(ctx, f.table.manifestLocation(name), data)
}

// writeAt is write for a file outside the manifest folder.
func (f *metadataFiles) writeAt(ctx context.Context, location string, data []byte) error {
	f.written = append(f.written, location) // a write that fails may still land
	return f.table.store.Write(ctx, location, data)
}

func (f *metadataFiles) count() int { return len(f.written) }

// removeSince removes the files that were written after count gave mark.
func (f *metadataFiles) removeSince(ctx context.Context, mark int) error {
	err := rewrite.Remove(context.WithoutCancel(ctx), f.table.store, f.written[mark:])
	if err == nil {
		f.written = f.written[:mark]
	}
	return err
}

func manifestCodec(base *base) manifest.Codec {
	return manifest.Codec(base.schema.Options.Word("manifest.compression", "zstd"))
}

// listFile is a manifest list as a snapshot names it.
type listFile struct {
	name string
	size int64
}

func (f *metadataFiles) writeList(ctx context.Context, list []manifest.Meta, codec manifest.Codec) (listFile, error) {
	data, err := manifest.EncodeList(list, codec)
	if err != nil {
		return listFile{}, err
	}
	name := f.newName("manifest-list-")
	return listFile{name, int64(len(data))}, f.write(ctx, name, data)
}

// delta is a change's own manifests, with what its entries add up to.
type delta struct {
	list        listFile
	rows        int64 // added less deleted
	maxSequence int64 // of the added files
	// partitions is keyed by the partition's binary row.
	partitions map[string]*partitionChange
}

// partitionChange is what a delta adds to one partition, less what it deletes.
type partitionChange struct {
	rows, bytes, files int64
	lastCreated        time.Time // of the added files
	totalBuckets       int32
}

func (d *delta) fold(entry *manifest.Entry) {
	partition := d.partitions[string(entry.Partition)]
	if partition == nil {
		partition = &partitionChange{}
		d.partitions[string(entry.Partition)] = partition
	}
	sign := int64(-1)
	if entry.Kind == manifest.Add {
		sign, d.maxSequence = 1, max(d.maxSequence, entry.File.MaxSequence)
		if created := entry.File.Created; created != nil && created.After(partition.lastCreated) {
			partition.lastCreated = *created
		}
	}
	d.rows += sign * entry.File.Rows
	partition.rows += sign * entry.File.Rows
	partition.bytes += sign * entry.File.Size
	partition.files += sign
	partition.totalBuckets = entry.TotalBuckets
}

// amount is what the delta adds to the table's totals.
func (d *delta) amount() (sum table.Amount) {
	for _, partition := range d.partitions {
		sum = sum.Plus(table.Amount{Files: partition.files, Bytes: partition.bytes})
	}
	return sum
}

// manifestBufferBytes of entries in memory make a manifest of a few MiB.
const manifestBufferBytes = 32 << 20

func (f *metadataFiles) writeDelta(ctx context.Context, change change, base *base) (*delta, error) {
	var (
		d        = &delta{maxSequence: math.MinInt64, partitions: map[string]*partitionChange{}}
		list     []manifest.Meta
		buffer   []manifest.Entry
		buffered int
		sum      = &manifestSum{}
	)
	flush := func() error {
		if len(buffer) == 0 {
			return nil
		}
		data, meta, err := manifest.Encode(f.newName("manifest-"), buffer, base.schema.PartitionTypes(), manifestCodec(base))
		if err != nil {
			return err
		}
		f.table.totalsCache.remember(f.table.manifestLocation(meta.Name), sum)
		sum = &manifestSum{}
		list, buffer, buffered = append(list, meta), buffer[:0], 0
		return f.write(ctx, meta.Name, data)
	}
	err := change.entries(ctx, base, func(entry *manifest.Entry) error {
		const bytesBesideStats = 800
		d.fold(entry)
		sum.count(entry)
		buffer = append(buffer, *entry)
		if buffered += bytesBesideStats + len(entry.File.ValueStats.Min) + len(entry.File.ValueStats.Max); buffered < manifestBufferBytes {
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
