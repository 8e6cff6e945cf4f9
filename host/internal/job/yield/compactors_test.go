package yield

import (
	"strings"
	"testing"
	"time"

	"maintd/host/internal/table"
)

func TestWritesAreLeftToAnEngineThatCompactsThem(t *testing.T) {
	start := time.UnixMilli(1_000_000_000)
	kinds := map[string]table.Commit{
		"flink":    {Kind: table.Streamed, User: "flink"},
		"other":    {Kind: table.Streamed, User: "other"},
		"spark":    {Kind: table.BatchAppend, User: "spark"},
		"flink!":   {Kind: table.Maintenance, User: "flink", Compactor: table.StreamingRival},
		"compact!": {Kind: table.Maintenance, User: "compact", Compactor: table.StreamingRival},
		"spark!":   {Kind: table.Maintenance, User: "spark", Compactor: table.BatchRival},
		"maintd!":  {Kind: table.Maintenance, User: "maintd_1", Compactor: table.OurCompactor},
	}
	const never = -1
	for _, c := range []struct {
		name, oldestFirst string
		schedule          table.CompactionSchedule
		gap, lastWrite    time.Duration
		want              time.Duration
	}{
		{name: "a write-only table", oldestFirst: "flink", schedule: table.CompactionSchedule{WriteOnly: true}, want: never},
		{name: "a batch compaction has ended", oldestFirst: "spark! flink", schedule: table.CompactionSchedule{WriteOnly: true}, want: never},
		{name: "a dedicated job", oldestFirst: "compact! flink", schedule: table.CompactionSchedule{WriteOnly: true}, want: rivalPatience},
		{name: "a new writer", oldestFirst: "flink", want: writerPatience},
		{name: "a batch writer", oldestFirst: "spark maintd! spark", want: writerPatience},
		{name: "a writer that was waited for", oldestFirst: "flink maintd! flink", want: never},
		{name: "its successor", oldestFirst: "flink maintd! other", want: writerPatience},
		{name: "a writer that compacts", oldestFirst: "flink flink! flink maintd! flink", want: rivalPatience},
		{name: "a deserted partition", oldestFirst: "flink flink! flink", lastWrite: -time.Hour, want: rivalPatience - time.Hour},
		{
			name: "a gentle writer with slow checkpoints", oldestFirst: "flink",
			schedule: table.CompactionSchedule{WaitCommits: 10}, gap: time.Minute, want: writerPatience + 13*time.Minute,
		},
	} {
		var history []table.Commit
		for name := range strings.FieldsSeq(c.oldestFirst) {
			commit := kinds[name]
			commit.TimeMs = start.UnixMilli()
			history = append([]table.Commit{commit}, history...)
		}
		written, want := start.Add(c.lastWrite), start.Add(c.want)
		if c.want == never {
			want = time.Time{}
		}
		if got := CompactorsOf(history, c.schedule, table.WriterPace{Gap: c.gap}).LeftLyingAt(written, written); !got.Equal(want) {
			t.Errorf("%s: the write is ours at %v, want %v", c.name, got, want)
		}
	}
}
