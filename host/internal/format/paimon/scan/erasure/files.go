package erasure

import (
	"context"
	"math"
	"time"

	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/scan"
)

// file is what dating needs of a manifest entry.
type file struct {
	*runFile
	bucket      meta.BucketKey
	size        int64
	maxSequence int64
	// created is by the writer's wall clock, or zero if that is unknown.
	created time.Time
	// isMerged is false for a file that is known to be as its writer committed it.
	isMerged   bool
	isBucketed bool

	// These are set under data evolution.
	rows         rowSpan
	schemaID     int64
	writeColumns *[]string
}

// fileOf leaves out what only some tables need.
func fileOf(entry *manifest.Entry) *file {
	data, key := &entry.File, meta.BucketOfEntry(entry)
	f := &file{
		runFile: &runFile{ID: idOf(key, data.Name), Level: data.Level}, bucket: key,
		size: data.Size, maxSequence: data.MaxSequence, isBucketed: entry.TotalBuckets > 0,
		isMerged: data.Level > 0,
	}
	if data.Source != nil {
		f.isMerged = *data.Source != manifest.SourceAppend
	}
	if data.Created != nil {
		f.created = *data.Created
	}
	return f
}

// describeRun adds what a file of a primary-key table has.
func (f *file) describeRun(data *manifest.DataFile) {
	f.MayRetract = data.DeleteRows == nil || *data.DeleteRows != 0
	if !isPostponed(f.bucket) { // whose files are not sorted
		f.MinKey, f.MaxKey = data.MinKey, data.MaxKey
	}
}

func (t *tracker) describe(ctx context.Context, entry *manifest.Entry) (*file, error) {
	f, data := fileOf(entry), &entry.File
	if t.Rules.HasEvolution && scan.HasRowRange(data.FirstRowID, data.Rows) {
		f.rows = rowSpan{*data.FirstRowID, *data.FirstRowID + data.Rows}
		f.schemaID, f.writeColumns = data.SchemaID, data.WriteColumns
	}
	if !t.Rules.IsKeyed {
		return f, nil
	}
	f.describeRun(data)
	f.decodeKeys(t.keyTypes)
	seconds, isKnown, err := t.head.OldestRecord(ctx, data)
	if isKnown {
		f.OldestRecord, f.HasOldestRecord = max(seconds, math.MinInt32), true
	}
	return f, err
}

func isPostponed(key meta.BucketKey) bool { return key.Bucket < 0 }

// postponedOf names the bucket in which a partition's records wait for their own.
func postponedOf(key meta.BucketKey) meta.BucketKey {
	return meta.BucketKey{Partition: key.Partition, Bucket: -2}
}

// byBucket is some files, each in the order in which it was read.
type byBucket map[meta.BucketKey][]*file

func (files byBucket) add(f *file) { files[f.bucket] = append(files[f.bucket], f) }
