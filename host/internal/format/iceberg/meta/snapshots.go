package meta

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/table"
)

// StreamingWriters names the streaming writers whose progress a snapshot records.
func (s *Snapshot) StreamingWriters() (writers []string) {
	for key, value := range s.Summary {
		if group, ok := strings.CutPrefix(key, "kafka.connect.offsets."); ok {
			writers = append(writers, fmt.Sprintf("Kafka Connect sink %q", group))
		} else if key == "spark.sql.streaming.queryId" {
			writers = append(writers, fmt.Sprintf("Spark query %q", value))
		} else if key == "flink.max-committed-checkpoint-id" {
			writers = append(writers, fmt.Sprintf("Flink job %q, operator %q,", s.Summary["flink.job-id"], s.Summary["flink.operator-id"]))
		}
	}
	slices.Sort(writers)
	return writers
}

// BranchHead takes "" for main. It returns nil for a main branch that has no snapshot yet.
func (t *Table) BranchHead(branch string) (*Snapshot, error) {
	branch = cmp.Or(branch, MainBranch)
	head := t.Head(branch)
	if head == nil && branch != MainBranch {
		return nil, fault.Usagef("the table has no branch %q; it has %q", branch, slices.Sorted(maps.Keys(t.Refs)))
	}
	return head, nil
}

// Describe returns the format-neutral view of a snapshot, or nil for none.
func (s *Snapshot) Describe() *table.Snapshot {
	if s == nil {
		return nil
	}
	return &table.Snapshot{
		ID: s.ID, Kind: s.Summary["operation"], Time: time.UnixMilli(s.TimestampMs).UTC(),
		Files: s.Total("total-data-files"), Bytes: s.Total("total-files-size"),
	}
}

// Total reads a figure of a snapshot's summary, or returns table.Unknown.
func (s *Snapshot) Total(key string) int64 {
	n, err := strconv.ParseInt(s.Summary[key], 10, 64)
	if err != nil || n < 0 {
		return table.Unknown
	}
	return n
}

// SnapshotTime is when a snapshot was committed. It is zero once the snapshot has expired.
func (t *Table) SnapshotTime(snapshotID int64) time.Time {
	if s := t.Snapshot(snapshotID); s != nil {
		return time.UnixMilli(s.TimestampMs).UTC()
	}
	return time.Time{}
}

// SnapshotsWhere returns the retained snapshots whose ids are wanted.
func (t *Table) SnapshotsWhere(wanted func(id int64) bool) []*Snapshot {
	return slices.DeleteFunc(slices.Clone(t.Snapshots), func(s *Snapshot) bool { return !wanted(s.ID) })
}

// HistoryOf describes a head and its retained ancestors. The head may be nil.
func (t *Table) HistoryOf(head *Snapshot) *table.RetainedHistory {
	line := t.Ancestry(head)
	if len(line) == 0 {
		return &table.RetainedHistory{}
	}
	return &table.RetainedHistory{Count: len(line), Oldest: line[len(line)-1].Describe().Time}
}
