package wire

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"maintd/abi"
)

var encodings = []abi.Encoding{abi.Columnar, abi.JSON}

// fullRequest uses every field, with unknown, empty and extreme values among them.
func fullRequest() *abi.PlanRequest {
	ints := func(v int64) abi.Ints { return abi.Ints{v, abi.Unknown, 0} }
	values := func(v string) abi.Values { return abi.Values{[]byte(v), nil, {}} }
	return &abi.PlanRequest{
		Format: "paimon", Properties: map[string]string{"p": "1"}, Defaults: map[string]string{"d": "2"}, Options: map[string]string{"o": "3"},
		Full: true, TargetFileSize: 7, CanSort: true, SpecID: 1, SpecIDs: []int{0, 1}, NowMs: 5, Seed: 6,
		Schema:          []abi.Field{{ID: 0, Name: "city", Type: "string"}},
		PartitionFields: []abi.PartitionField{{Name: "city", Type: "string", Transform: "truncate[2]"}},
		SortOrder:       &abi.SortOrder{ID: 1, Fields: []abi.SortField{{Descending: true, NullsLast: true}}},
		Units: []abi.Unit{
			{Partition: []abi.PartitionValue{{}}, Bucket: abi.NoBucket, Count: 1},
			{Partition: []abi.PartitionValue{{Display: new(""), Value: []byte{}}}, Kind: abi.Ordered, First: 1},
			{Partition: []abi.PartitionValue{{Display: new("Gö"), Value: []byte("Gö")}}, Bucket: 3, Kind: abi.SortedRuns, MaxLevel: 5, First: 1, Count: 2},
		},
		Files: abi.Files{
			Size: []int64{1, 2, 3}, Rows: ints(4), Level: ints(5), CreatedMs: ints(6), MinSequence: ints(1<<63 - 1), MaxSequence: ints(8),
			DeleteFiles: ints(9), DeletedRows: ints(10), RetractionRows: ints(11), SortOrderID: ints(12),
			Path: values("a.parquet"), MinKey: values("\x00\xff"), MaxKey: values("z"),
			Stats: []abi.FieldStats{{FieldID: 9, Lower: values("l"), Upper: values("u"), NullCount: ints(13)}, {FieldID: 0, NullCount: ints(14)}},
		},
	}
}

func fullPlan() *abi.Plan {
	return &abi.Plan{
		Groups: []abi.Group{
			{Files: []int{2, 1}, Reason: "why", ExpectedOutputFiles: 1, SplitSize: 2, MaxOutputSize: 3, OutputLevel: 4, Index: 5, PartitionIndex: 6},
			{Files: []int{0}, Sort: &abi.SortOrder{ZOrder: true, Fields: []abi.SortField{{FieldID: 9}}}},
		},
		Skipped:         []abi.Skip{{Code: "no", Reason: "why not", Files: []int{3}}},
		TotalGroupCount: 7, WriteMaxFileSize: 8, OutputSpecID: new(0), Requires: []abi.Feature{abi.FeatureSortedRuns},
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func encodeRequest(req *abi.PlanRequest, encoding abi.Encoding) (input, data []byte) {
	input, data, err := EncodeRequest(req, encoding)
	return must(input, err), data
}

func TestRequestsAndPlansSurviveBothEncodings(t *testing.T) {
	for _, encoding := range encodings {
		input, data := encodeRequest(fullRequest(), encoding)
		if got, err := DecodeRequest(input, iotest.OneByteReader(bytes.NewReader(data))); !reflect.DeepEqual(got, fullRequest()) {
			t.Errorf("%s request: %+v, %v", encoding, got, err)
		}
		if got, err := DecodePlan(must(EncodePlan(fullPlan(), encoding)), encoding, 4); !reflect.DeepEqual(got, fullPlan()) {
			t.Errorf("%s plan: %+v, %v", encoding, got, err)
		}
		input, data = encodeRequest(&abi.PlanRequest{}, encoding)
		if got, err := DecodeRequest(input, bytes.NewReader(data)); err != nil || got.Files.Len() != 0 {
			t.Errorf("%s request for an empty table: %+v, %v", encoding, got, err)
		}
	}
}

// fromTheFuture rewrites a container with a longer header, longer entries and
// one more column, of an unknown type in an unknown section.
func fromTheFuture(data []byte) []byte {
	count := int(le.Uint32(data[8:]))
	const growth = 8
	shift := growth + growth*count + entrySize + growth
	out := slices.Concat(data[:headerSize], make([]byte, growth))
	for i := range count {
		entry := slices.Concat(data[headerSize+entrySize*i:][:entrySize], make([]byte, growth))
		le.PutUint64(entry[16:], le.Uint64(entry[16:])+uint64(shift))
		out = append(out, entry...)
	}
	novel := make([]byte, entrySize+growth)
	novel[0], novel[4] = 99, 99
	le.PutUint64(novel[16:], uint64(len(data)+shift))
	le.PutUint64(novel[24:], 8)
	out = slices.Concat(out, novel, data[headerSize+entrySize*count:], []byte("whatever"))
	le.PutUint16(out[4:], headerSize+growth)
	le.PutUint16(out[6:], entrySize+growth)
	le.PutUint32(out[8:], uint32(count+1))
	le.PutUint64(out[16:], uint64(len(out)))
	return out
}

func TestWhatALaterVersionAddsIsSkipped(t *testing.T) {
	input, data := encodeRequest(fullRequest(), abi.Columnar)
	data = fromTheFuture(data)
	var fields map[string]any
	if err := json.Unmarshal(input, &fields); err != nil {
		t.Fatal(err)
	}
	fields["data_len"], fields["weather"] = len(data), map[string]any{"wind": 3}
	if got, err := DecodeRequest(must(json.Marshal(fields)), bytes.NewReader(data)); !reflect.DeepEqual(got, fullRequest()) {
		t.Errorf("request: %+v, %v", got, err)
	}
	if got, err := DecodePlan(fromTheFuture(must(EncodePlan(fullPlan(), abi.Columnar))), abi.Columnar, 4); !reflect.DeepEqual(got, fullPlan()) {
		t.Errorf("plan: %+v, %v", got, err)
	}
}

func TestAColumnarPlanNeedsOnlyCountsAndIndexes(t *testing.T) {
	var b builder
	b.ints(groupCount, []int64{2})
	b.indexes(groupFiles, [][]int{{0, 1}})
	if got, err := DecodePlan(b.finish(), abi.Columnar, 2); !reflect.DeepEqual(got, &abi.Plan{Groups: []abi.Group{{Files: []int{0, 1}}}}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestDamagedPlansAreRefused(t *testing.T) {
	build := func(add func(*builder)) []byte {
		var b builder
		b.ints(groupCount, []int64{1})
		add(&b)
		return b.finish()
	}
	whole := must(EncodePlan(fullPlan(), abi.Columnar))
	patched := func(offset int, value byte) []byte {
		data := slices.Clone(whole)
		data[offset] = value
		return data
	}
	for want, data := range map[string][]byte{
		"does not start with MNTD": []byte(`{"groups": [], "skipped": []}`),
		"states":                   whole[:len(whole)-8],
		"directory does not fit":   patched(11, 0xff),
		"overlaps another":         patched(headerSize+17, 0),
		"is too short for its":     patched(headerSize+entrySize+24, 1),
		"appears twice":            build(func(b *builder) { b.ints(groupCount, nil) }),
		"fewer indexes":            build(func(*builder) {}),
		"more indexes":             build(func(b *builder) { b.indexes(groupFiles, [][]int{{0, 1}}) }),
		"has type 2, not 3":        build(func(b *builder) { b.ints(groupReason, []int64{0}) }),
		"has 2 rows, not 1":        build(func(b *builder) { b.ints(groupSplitSize, []int64{0, 0}) }),
		"more groups or skips":     build(func(b *builder) { b.ints(skipCount, make([]int64, 5000)) }),
	} {
		if _, err := DecodePlan(data, abi.Columnar, 4); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
}

func TestAWrongIndexDoesNotWrapIntoAValidOne(t *testing.T) {
	data := must(EncodePlan(&abi.Plan{Groups: []abi.Group{{Files: []int{1 << 32, -1 << 32}}}}, abi.Columnar))
	if files := must(DecodePlan(data, abi.Columnar, 4)).Groups[0].Files; slices.Min(files) < 4 {
		t.Errorf("got %v", files)
	}
}

func TestOnlyWantedColumnsAreSelected(t *testing.T) {
	got := Select(fullRequest().Files, abi.Description{Columns: []abi.Column{abi.ColumnRows}, OptionalColumns: []abi.Column{abi.ColumnBounds}}, 1, 3)
	want := abi.Files{
		Size: []int64{2, 3}, Rows: abi.Ints{abi.Unknown, 0},
		Stats: []abi.FieldStats{{FieldID: 9, Lower: abi.Values{nil, {}}, Upper: abi.Values{nil, {}}}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	if all := Select(fullRequest().Files, abi.Description{Columns: KnownColumns()}, 0, 3); !reflect.DeepEqual(all, fullRequest().Files) {
		t.Errorf("the known columns give only %+v", all)
	}
}

func FuzzDecodedRequestsCanBeEncodedAgain(f *testing.F) {
	for _, encoding := range encodings {
		input, data := encodeRequest(fullRequest(), encoding)
		f.Add(input, data)
	}
	f.Fuzz(func(t *testing.T, input, data []byte) {
		var stated struct {
			DataLen int `json:"data_len"`
		}
		if json.Unmarshal(input, &stated) == nil && stated.DataLen > 1<<20 {
			return // the host states it, so a guest allocates it on trust
		}
		req, err := DecodeRequest(input, bytes.NewReader(data))
		if err != nil {
			return
		}
		input, data = encodeRequest(req, abi.Columnar)
		if again, err := DecodeRequest(input, bytes.NewReader(data)); err != nil || !slices.Equal(again.Files.Size, req.Files.Size) {
			t.Errorf("got %+v, %v", again, err)
		}
	})
}
