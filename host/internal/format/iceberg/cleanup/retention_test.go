package cleanup

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/table"
)

func TestStreamingWritersKeepTheWayToTheirLastCommit(t *testing.T) {
	flink := func(operator string) map[string]string {
		return map[string]string{"flink.job-id": "j", "flink.operator-id": operator, "flink.max-committed-checkpoint-id": "1"}
	}
	spark, kafka := map[string]string{"spark.sql.streaming.queryId": "q"}, map[string]string{"kafka.connect.offsets.control.g": "{}"}
	for name, c := range map[string]struct {
		summaries []map[string]string // an hour apart, oldest first
		grace     time.Duration
		kept      int
	}{
		"no writer":     {[]map[string]string{nil, nil, nil}, 9, 1},
		"flink":         {[]map[string]string{flink("a"), flink("a"), nil, nil}, 9, 3},
		"two operators": {[]map[string]string{nil, flink("a"), flink("b"), flink("b")}, 9, 3},
		"spark":         {[]map[string]string{spark, spark, nil}, 9, 2},
		"kafka":         {[]map[string]string{kafka, kafka, nil}, 9, 2},
		"long gone":     {[]map[string]string{spark, kafka, nil}, 2, 2},
		"no grace":      {[]map[string]string{spark, nil}, 0, 1},
	} {
		var snapshots []*meta.Snapshot
		for i, summary := range c.summaries {
			snapshots = append(snapshots, &meta.Snapshot{ID: int64(i + 1), ParentID: new(int64(i)), TimestampMs: int64(i) * time.Hour.Milliseconds(), Summary: summary})
		}
		document, err := json.Marshal(map[string]any{
			"format-version": 2, "location": "/t", "snapshots": snapshots, "current-snapshot-id": len(snapshots),
		})
		if err != nil {
			t.Fatal(err)
		}
		metadata, err := meta.Parse("f", document)
		if err != nil {
			t.Fatal(err)
		}
		retention := table.Retention{OlderThan: new(time.Duration), WriterGrace: c.grace * time.Hour, Now: time.UnixMilli(0).Add(time.Duration(len(snapshots)) * time.Hour)}
		v, err := planRetention(metadata, retention, nil)
		if err != nil {
			t.Fatal(err)
		}
		for i, s := range slices.Backward(snapshots) {
			if want := len(snapshots)-i <= c.kept; v.kept[s.ID] != want || (len(v.spared) > 0) != (c.kept > 1) {
				t.Errorf("%s keeps %v, for %v", name, v.kept, v.spared)
			}
		}
	}
}
