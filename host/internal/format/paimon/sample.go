package paimon

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/paimon/binaryrow"
	"maintd/host/internal/format/paimon/commit"
	"maintd/host/internal/format/paimon/compact"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

func (format) CreateSample(ctx context.Context, st store.Store, location string, sample table.Sample) (table.Appender, error) {
	file, err := tableschema.EncodeFirst(sample.Schema, sample.PartitionBy, sample.Properties)
	if err != nil {
		return nil, err
	}
	first, err := tableschema.Parse(file)
	if err != nil {
		return nil, fault.Usagef("the sample table is not valid: %w", err)
	}
	// More buckets would need Paimon's hash function.
	buckets := first.Options.Numbers().Int("bucket", -1)
	if buckets != -1 && buckets != 1 {
		return nil, fault.Unsupportedf("a sample table has bucket=-1 or bucket=1, not %d", buckets)
	}
	// The table is new, so it has no writer to collide with.
	b := newTable(newCatalogSettings(table.CatalogSettings{Store: st}), location, commit.FilePublisher{AllowUnlocked: true}).Main()
	if err := st.WriteIfAbsent(ctx, b.SchemaLocation(0), file); err != nil {
		return nil, err
	}
	return &sampleAppender{branch: b, totalBuckets: int32(buckets), nextSequence: map[string]int64{}}, nil
}

type sampleAppender struct {
	branch       *meta.Branch
	totalBuckets int32

	mu           sync.Mutex
	nextSequence map[string]int64 // by partition
}

func (a *sampleAppender) Append(ctx context.Context, files [][][]schema.Value) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	current, err := a.branch.LatestSchema(ctx)
	if err != nil {
		return err
	}
	writer, err := compact.NewDataWriter(a.branch.Location(), current)
	if err != nil {
		return err
	}
	var change addition
	for _, rows := range files {
		if err = a.writeFile(ctx, writer, rows, &change); err != nil {
			break
		}
	}
	if err == nil {
		_, err = commit.Run(ctx, a.branch, &change, table.Origin{})
	}
	if err != nil && fault.ClassOf(err) != fault.Unknown {
		return errors.Join(err, rewrite.Remove(context.WithoutCancel(ctx), a.branch.Store(), change.locations))
	}
	return err
}

func (a *sampleAppender) writeFile(ctx context.Context, writer compact.DataWriter, rows [][]schema.Value, change *addition) error {
	columns, layout := writer.Schema.Columns, meta.NewDataLayout(writer.Schema.Options)
	if len(rows) == 0 || len(rows[0]) != len(columns) {
		return fmt.Errorf("a sample file needs at least one row, of %d values", len(columns))
	}
	partition := &table.Partition{Spec: layout.Spec(writer.Schema)}
	for _, key := range writer.Schema.PartitionKeys {
		partition.Values = append(partition.Values, rows[0][slices.IndexFunc(columns, func(f schema.Field) bool { return f.ID == key.ID })])
	}
	key, err := binaryrow.Encode(writer.Schema.PartitionTypes(), partition.Values)
	if err != nil {
		return err
	}
	task := writer.Task(layout.BucketDir(partition, 0), rewrite.Sizes{Split: math.MaxInt64, Max: math.MaxInt64})
	outputs, err := rewrite.WriteRows(ctx, a.branch.Store(), task, rows)
	if err != nil {
		return err
	}
	for _, output := range outputs {
		change.locations = append(change.locations, output.Locations()...)
		file, err := writer.AppendFile(output, a.nextSequence[string(key)], manifest.SourceAppend)
		if err != nil {
			return err
		}
		a.nextSequence[string(key)] += output.Rows
		change.added = append(change.added, manifest.Entry{Kind: manifest.Add, Partition: key, TotalBuckets: a.totalBuckets, File: file})
	}
	return nil
}

// addition is the change that appends new files, which conflicts with nothing.
type addition struct {
	added     []manifest.Entry
	locations []string
}

func (*addition) Kind() string                              { return meta.KindAppend }
func (*addition) Check(context.Context, *commit.Base) error { return nil }

func (a *addition) Entries(_ context.Context, _ *commit.Base, emit func(*manifest.Entry) error) error {
	return commit.EmitAll(a.added, emit)
}
