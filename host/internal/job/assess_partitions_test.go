package job_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/job"
	"maintd/host/internal/job/assess"
	"maintd/host/internal/job/compact"
	"maintd/host/internal/plugin/strategy"
	"maintd/host/internal/table"
)

// tallied is a table that reports the given tally.
type tallied struct {
	table.Table
	tally *table.Tally
}

func (t tallied) Tally(context.Context, string, []byte) (*table.Tally, error) { return t.tally, nil }

func TestAThousandQuietPartitionsDoNotHideOneThatIsDue(t *testing.T) {
	figures := func(small, large, rows, deleteFiles, deletedRows int64) table.Figures {
		f := table.Figures{Files: small + large, Bytes: small<<10 + large<<32, Rows: rows, DeleteFiles: deleteFiles, DeletedRows: deletedRows}
		f.LastCreated = time.Now()
		f.Histogram[0] = table.Amount{Files: small, Bytes: small << 10}
		f.Histogram[len(f.Histogram)-1] = table.Amount{Files: large, Bytes: large << 32}
		return f
	}
	for reason, needy := range map[string]table.Figures{
		"90 of 100 rows deleted": figures(1, 0, 100, 1, 90),
		"20 delete files":        figures(1, 0, 1e9, 20, 20),
		"6 small files":          figures(6, 1, 1e9, 0, 0),
	} {
		f := newFixture(t, "iceberg")
		f.add("a", 1, tiny)
		tally := must(job.Tally(t.Context(), nil, f.target.Table, ""))
		tally.Partitions = nil
		for i := range 1001 {
			partition := &table.Partition{Spec: tally.Info.Spec, Values: []schema.Value{fmt.Sprint(i)}}
			tally.Partitions = append(tally.Partitions, table.PartitionTally{Partition: partition, Figures: figures(3, 0, 3, 0, 0)})
		}
		last := &tally.Partitions[1000]
		last.Figures = needy

		memory := newState(t)
		answer := must(assess.Ask(t.Context(), &job.Run{Target: job.Target{Table: tallied{Table: f.table(), tally: tally}}}, assess.Request{
			Policy: must(strategy.Open(t.Context(), strategy.Spec{Builtin: "threshold"})), Jobs: []*job.Definition{compact.Job}, Batch: memory.NewBatch(),
		}))
		if len(answer.Due) != 1 || answer.Due[0].Reason != reason {
			t.Fatalf("got %+v, want compact to be due for %s", answer.StatsReply, reason)
		}
		if chosen := answer.PartitionsOf(answer.Due[0]); len(chosen) != 1 || !chosen.Match(last.Partition) {
			t.Errorf("%s: got the partitions %v, want only the last", reason, chosen)
		}
	}
}

func TestAThousandPartitionsWithVectorsDoNotHideOneThatIsDue(t *testing.T) {
	var halfDeleted table.DeleteFigures
	halfDeleted.CountShare(1<<32, 2, 1)
	for reason, needy := range map[string]table.DeleteFigures{
		"10 equality delete files":            {Equality: 10},
		"1 dangling delete files":             {Dangling: 1},
		"a file with 50% of its rows deleted": halfDeleted,
	} {
		f := newFixture(t, "iceberg")
		f.add("a", 1, tiny)
		tally := must(job.Tally(t.Context(), nil, f.target.Table, ""))
		tally.Partitions = nil
		for i := range 1001 {
			p := table.PartitionTally{
				Partition: &table.Partition{Spec: tally.Info.Spec, Values: []schema.Value{fmt.Sprint(i)}},
				Figures:   table.Figures{Files: 50, Rows: 1000, DeleteFiles: 50, DeletedRows: 100, LastCreated: time.Now()},
				Deletes:   &table.DeleteFigures{},
			}
			p.CountSize(1<<32, 50)
			p.Deletes.CountShare(1<<32, 20, 2)
			tally.Partitions = append(tally.Partitions, p)
		}
		last := &tally.Partitions[1000]
		last.DeleteFiles, last.DeletedRows, last.Deletes = 10, 1, &needy

		run := &job.Run{Target: job.Target{Table: tallied{Table: f.table(), tally: tally}}}
		answer := must(assess.Ask(t.Context(), run, assess.Request{
			Policy: must(strategy.Open(t.Context(), strategy.Spec{Builtin: "threshold"})),
			Jobs:   []*job.Definition{compact.Job}, Batch: newState(t).NewBatch(),
		}))
		if len(answer.Due) != 1 || answer.Due[0].Reason != reason {
			t.Errorf("got %+v, want compact to be due for %s", answer.StatsReply, reason)
		}
	}
}
