package paimon

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/format/paimon/commit"
	"maintd/host/internal/format/paimon/compact"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/scan"
	"maintd/host/internal/table"
)

// deletion stands in for a DELETE that rewrites all vectors into one index file.
type deletion struct {
	addition
	scan *scan.Scan
	rows map[int][]uint64 // by a file's index in the first unit
}

func (d *deletion) Amend(ctx context.Context, base *commit.Base, files *commit.MetadataFiles, next *meta.Snapshot) (err error) {
	vectors := must(scan.VectorsIn(d.scan.Indexes))
	edit := &commit.IndexEdit{VectorFiles: scan.VectorFiles{Table: files.Table}, Base: base, Files: files, Open: map[meta.BucketKey]*commit.VectorFile{}}
	for i, f := range d.scan.Units()[0].Files {
		file, positions := scan.LiveFileOf(f), roaring64.BitmapOf(d.rows[i]...)
		if v, exists := vectors[file.VectorKey()]; exists {
			positions.Or(must(edit.Read(ctx, v, "", file.Rows)))
		}
		if !positions.IsEmpty() {
			must(0, edit.Add(ctx, file.VectorKey(), positions))
		}
	}
	next.IndexManifest, err = edit.Finish(ctx)
	return err
}

func (f *fixture) deleteRows(rows map[int][]uint64) {
	must(commit.Run(f.Context(), f.main(), &deletion{scan: f.rival().scan(), rows: rows}, table.Origin{}))
}

// newVectorFixture has a file with the ids 2i and 2i+1 for each i.
func newVectorFixture(t testing.TB, files int64) *fixture {
	f := newFixture(t, map[string]string{"deletion-vectors.enabled": "true"})
	for i := range files {
		must(0, f.writer.Append(t.Context(), [][][]schema.Value{{{2 * i, "a"}, {2*i + 1, "a"}}}))
	}
	return f
}

func (f *fixture) newEngine() *rewrite.Engine {
	return &rewrite.Engine{Store: f.disk, Budget: budget.New(256 << 20)}
}

// rewriteSpans rewrites a group for each span of the first unit's files.
func (f *fixture) rewriteSpans(sizes rewrite.Sizes, spans ...[2]int) pending {
	scan := f.scan()
	p := pending{fixture: f, compaction: must(compact.New(f.Context(), scan))}
	for _, span := range spans {
		group := table.Group{Unit: &scan.Units()[0], Files: scan.Units()[0].Files[span[0]:span[1]], Sizes: sizes}
		outputs := must(f.newEngine().Run(f.Context(), must(p.compaction.EngineTask(f.Context(), group)), nil))
		p.rewritten = append(p.rewritten, table.Rewritten{Group: group, Outputs: outputs})
	}
	return p
}

func (p pending) onlyGroup(group int) pending {
	p.rewritten = p.rewritten[group : group+1]
	return p
}

func (p pending) wantBlamed(message string, groups ...int) {
	p.Helper()
	p.wantRefused(fault.Conflict, message)
	_, err := p.commit()
	if conflict, ok := errors.AsType[*table.GroupConflict](err); !ok || !slices.Equal(conflict.Groups, groups) {
		p.Fatalf("got %#v, want a conflict of the groups %v", err, groups)
	}
}

func (f *fixture) visibleIDs() (ids []int64, err error) {
	scan := f.rival().scan()
	reader := must(compact.New(f.Context(), scan))
	for i := range scan.Units() {
		tasks, err := reader.ReadTasks(f.Context(), &scan.Units()[i], scan.Info().Schema[:1])
		for _, task := range tasks {
			err = errors.Join(err, f.newEngine().Read(f.Context(), task, nil, func(*rewrite.Workspace) (rewrite.Consumer, error) {
				return func(batch *column.Batch) error {
					for row := range batch.Rows {
						ids = append(ids, column.Int(batch.Columns[0].Scalar(row)))
					}
					return nil
				}, nil
			}))
		}
		if err != nil {
			return nil, err
		}
	}
	return ids, nil
}

func (f *fixture) wantVisible(want ...int64) {
	f.Helper()
	if got := must(f.visibleIDs()); !slices.Equal(got, want) {
		f.Fatalf("a reader sees the ids %v, want %v", got, want)
	}
}

func (f *fixture) indexFiles() []manifest.IndexEntry { return f.rival().scan().Indexes }
