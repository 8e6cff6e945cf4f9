package wire

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"math/big"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"maintd/abi"
)

// The files in abi/testdata/v1 freeze the ABI, and the Rust SDK's tests read them
// too. They are never written again: what is added later gets files of its own.

func golden(t *testing.T, name string, encoded []byte) []byte {
	t.Helper()
	frozen, err := os.ReadFile(filepath.Join("..", "..", "abi", "testdata", "v1", name))
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(encoded, frozen) {
		t.Errorf("%s is now encoded as %q", name, encoded)
	}
	return frozen
}

func goldenJSON[T any](t *testing.T, name string, value T) {
	t.Helper()
	var got T
	if err := json.Unmarshal(golden(t, name, must(json.Marshal(value))), &got); err != nil || !reflect.DeepEqual(got, value) {
		t.Errorf("%s is now decoded as %+v, %v", name, got, err)
	}
}

func TestPlanCallsKeepTheirBytes(t *testing.T) {
	for encoding, names := range map[abi.Encoding][2]string{
		abi.Columnar: {"request.json", "plan.bin"},
		abi.JSON:     {"request-inline.json", "plan.json"},
	} {
		input, data := encodeRequest(fullRequest(), encoding)
		if input = golden(t, names[0], input); encoding == abi.Columnar {
			data = golden(t, "request.bin", data)
		}
		if got, err := DecodeRequest(input, bytes.NewReader(data)); !reflect.DeepEqual(got, fullRequest()) {
			t.Errorf("%s is now decoded as %+v, %v", names[0], got, err)
		}
		output := golden(t, names[1], must(EncodePlan(fullPlan(), encoding)))
		if got, err := DecodePlan(output, encoding, 4); !reflect.DeepEqual(got, fullPlan()) {
			t.Errorf("%s is now decoded as %+v, %v", names[1], got, err)
		}
	}
}

func TestADeletesOnlyGroupKeepsItsBytesAndRequiresItsFeature(t *testing.T) {
	req := fullRequest()
	req.CanCompactDeletes = true
	input, data := encodeRequest(req, abi.Columnar)
	input, data = golden(t, "request-deletes.json", input), golden(t, "request.bin", data)
	if got, err := DecodeRequest(input, bytes.NewReader(data)); !reflect.DeepEqual(got, req) {
		t.Errorf("request-deletes.json is now decoded as %+v, %v", got, err)
	}

	groups := []abi.Group{{Files: []int{0}, Reason: "small"}, {Files: []int{2, 1}, Reason: "piled up", DeletesOnly: true}}
	want := &abi.Plan{Groups: groups, Requires: []abi.Feature{abi.FeatureDeletesOnly}}
	for encoding, name := range map[abi.Encoding]string{abi.Columnar: "plan-deletes.bin", abi.JSON: "plan-deletes.json"} {
		for _, plan := range []*abi.Plan{{Groups: groups}, want} {
			output := golden(t, name, must(EncodePlan(plan, encoding)))
			if got, err := DecodePlan(output, encoding, 3); !reflect.DeepEqual(got, want) {
				t.Errorf("%s is now decoded as %+v, %v", name, got, err)
			}
		}
	}
}

func TestWhatALaterHostMightSendKeepsItsMeaning(t *testing.T) {
	_, data := encodeRequest(fullRequest(), abi.Columnar)
	golden(t, "request-future.bin", fromTheFuture(data))
}

func TestPolicyCallsKeepTheirBytes(t *testing.T) {
	n := func(v int64) *int64 { return &v }
	req := fullRequest()
	goldenJSON(t, "stats-request.json", abi.StatsRequest{
		Format: "iceberg", Properties: req.Properties, Defaults: req.Defaults, Options: req.Options,
		Schema: req.Schema, PartitionFields: req.PartitionFields, NowMs: 5, Seed: 6,
		Jobs: []string{"compact", "analyze"}, TargetFileSize: 7, SizeBounds: []int64{8},
		Totals: abi.Figures{
			Files: n(9), Bytes: n(10), Rows: n(11), DeleteFiles: n(12), DeletedRows: n(13), SortedRuns: n(14), LastWriteMs: n(15),
			Histogram: []abi.SizeBin{{Files: 16, Bytes: 17}, {}},
		},
		Partitions: []abi.PartitionFigures{
			{Partition: req.Units[0].Partition},
			{Partition: req.Units[2].Partition, Figures: abi.Figures{Files: n(18)}},
		},
		Manifests: n(19), Snapshots: n(20), OldestSnapshotMs: n(21), LastCommitMs: n(22),
		Statistics: &abi.Statistics{PublishedMs: 23, SnapshotsBehind: n(24), RowsChanged: n(25), Columns: []int{0}},
		RecentJobs: []abi.PastJob{{Job: "compact", Outcome: "done", FinishedMs: 26, FilesRemoved: 27, FilesAdded: 28, BytesWritten: 29}},
	})
	goldenJSON(t, "stats-reply.json", abi.StatsReply{
		Due:      []abi.DueJob{{Job: "compact", Priority: 1.5, Reason: "why", Partitions: []int{1}, Columns: []int{0}}},
		NotDue:   []abi.NotDueJob{{Job: "analyze", Reason: "why not"}},
		WakeAtMs: 2, Requires: []abi.Feature{abi.FeatureSortedRuns},
	})
}

func TestAdviceForThePlannerKeepsItsBytes(t *testing.T) {
	goldenJSON(t, "stats-request-advice.json", abi.StatsRequest{
		Jobs: []string{"compact"}, PlannerOptions: map[string]string{"a": "1"}, Full: true,
		Partitions: []abi.PartitionFigures{{Partition: []abi.PartitionValue{}, Figures: abi.Figures{Buckets: 2, BucketFiles: 3}}},
	})
	goldenJSON(t, "stats-reply-advice.json", abi.StatsReply{
		Due: []abi.DueJob{{
			Job: "compact", Priority: 1.5, Reason: "why", Planner: "binpack", Options: map[string]string{"a": "1"}, Full: true,
			Subsets: []abi.Subset{{Partitions: []int{0}, Options: map[string]string{"a": "2"}, Full: true}},
		}},
		QuietForMs: new(int64(0)), BranchWaitMs: new(int64(4)),
	})
}

func TestADescriptionKeepsItsBytes(t *testing.T) {
	d := abi.Description{
		ABI: abi.Version, Name: "golden", Version: "2", Help: "help", Kinds: []abi.Kind{abi.Planner, abi.Policy},
		Columns: []abi.Column{
			abi.ColumnRows, abi.ColumnLevel, abi.ColumnCreatedMs, abi.ColumnMinSequence, abi.ColumnMaxSequence, abi.ColumnDeleteFiles,
			abi.ColumnDeletedRows, abi.ColumnRetractionRows, abi.ColumnSortOrderID, abi.ColumnPath, abi.ColumnKeyBounds, abi.ColumnBounds,
		},
		OptionalColumns: []abi.Column{abi.ColumnNullCounts}, Scope: abi.PartitionScope, Features: []abi.Feature{abi.FeatureSortedRuns},
	}
	for _, typ := range []abi.OptionType{
		abi.StringOption, abi.IntOption, abi.FloatOption, abi.BoolOption, abi.SizeOption, abi.DurationOption, abi.ColumnsOption,
	} {
		d.Options = append(d.Options, abi.Option{Name: "o", Type: typ, Default: "1", Help: "h"})
	}
	goldenJSON(t, "description.json", d)
}

func TestValuesKeepTheirBytes(t *testing.T) {
	values := map[string]string{}
	for name, value := range map[string][]byte{
		"bool true": abi.EncodeBool(true), "int -2": abi.EncodeInt(-2),
		"float 1.5": abi.EncodeFloat(1.5), "float -1.5": abi.EncodeFloat(-1.5),
		"decimal -2": abi.EncodeDecimal(big.NewInt(-2)), "timestamp 3s 4ns": abi.EncodeTimestamp(3, 4),
		"key null, 6100": abi.EncodeKey(nil, []byte("a\x00")),
	} {
		values[name] = hex.EncodeToString(value)
	}
	goldenJSON(t, "values.json", values)
}
