package filter

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/table"
)

var (
	long    = schema.Type{Kind: schema.Int64}
	str     = schema.Type{Kind: schema.String}
	date    = schema.Type{Kind: schema.Date}
	columns = schema.Schema{
		{ID: 1, Name: "id", Type: long},
		{ID: 2, Name: "Name", Type: str},
		{ID: 3, Name: "ts", Type: schema.Type{Kind: schema.Timestamp, Precision: 6}},
		{ID: 4, Name: "point", Type: schema.Type{Kind: schema.Struct, Fields: []schema.Field{{ID: 5, Name: "x y", Type: long}}}},
	}
	unpartitioned = &table.Partition{Spec: &table.Spec{}}
)

type transform struct {
	apply   func(schema.Value) (schema.Value, bool)
	ordered bool
}

func (t transform) Apply(v schema.Value) (schema.Value, bool) { return t.apply(v) }
func (t transform) PreservesOrder() bool                      { return t.ordered }
func (transform) Format(v schema.Value) string                { return fmt.Sprint(v) }
func (transform) String() string                              { return "test" }

var (
	day      = transform{func(v schema.Value) (schema.Value, bool) { return v.(time.Time).Unix() / 86400, true }, true}
	truncate = transform{func(v schema.Value) (schema.Value, bool) { return v.(int64) &^ 3, true }, true}
	bucket   = transform{func(v schema.Value) (schema.Value, bool) { return v.(int64) % 3, true }, false}
	void     = transform{func(schema.Value) (schema.Value, bool) { return nil, false }, false}
)

func partitionOf(field table.PartitionField, value schema.Value) *table.Partition {
	return &table.Partition{Spec: &table.Spec{Fields: []table.PartitionField{field}}, Values: []schema.Value{value}}
}

func bind(source string, caseSensitive bool) (*Condition, error) {
	where, err := ParseWhere(source, caseSensitive)
	if err != nil {
		return nil, err
	}
	return where.Bind(columns)
}

func expectMatches(t *testing.T, file *table.File, cases map[string]bool) {
	t.Helper()
	for source, want := range cases {
		condition, err := bind(source, false)
		if err != nil {
			t.Errorf("%s: %v", source, err)
		} else if got := condition.MightMatch(file); got != want {
			t.Errorf("%s: got %v; want %v", source, got, want)
		}
	}
}

func TestBoundsPruneFiles(t *testing.T) {
	expectMatches(t, &table.File{Rows: 10, Partition: unpartitioned, Stats: map[int]schema.Stats{
		1: {Lower: int64(10), Upper: int64(20)},
		2: {Lower: "it's", Upper: "it's"},
		5: {Nulls: 10},
	}}, map[string]bool{
		"id = 10": true, "id < 10": false, "id <= 10": true, "id > 20": false, "ID >= 20": true, "id != 15": true,
		"id IN (1, 21)": false, "id in (1, 15)": true, "id IS NULL": false, "NOT id IS NOT NULL": false,
		"NOT (id >= 10 OR id = 3)": false, "id = 1 AND id = 15 OR id = 16": true, "id = 1 AND (id = 15 OR id = 16)": false,
		"id BETWEEN 0 AND 9": false, "id NOT BETWEEN 10 AND 20": false,
		"name = 'it''s'": true, "name <> 'it''s'": false, "name NOT IN ('a')": true,
		"point.`x y` = 1": false, `point."x y" IS NULL`: true, "ts > TIMESTAMP '2026-01-01 00:00:00'": true,
	})
}

func TestMidnightExcludesTheDayThatStartsThen(t *testing.T) {
	expectMatches(t, &table.File{Rows: 1, Partition: partitionOf(table.PartitionField{SourceID: 3, Type: date, Transform: day}, int64(1))},
		map[string]bool{
			"ts < '1970-01-02'": false, "ts <= '1970-01-02'": true, "ts >= '1970-01-03'": false,
			"ts = '1970-01-02 12:00'": true, "ts IS NULL": false,
		})
}

func TestAFileWithAMatchingRowIsNeverPruned(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	pruned := 0
	for range 5000 {
		derive := []table.Transform{nil, truncate, bucket, void}[random.IntN(4)]
		value := random.Int64N(12)
		var derived schema.Value = value
		if derive != nil {
			derived, _ = derive.Apply(value)
		}
		file := &table.File{Rows: 2, Partition: partitionOf(table.PartitionField{SourceID: 1, Type: long, Transform: derive}, derived)}
		if random.IntN(2) == 0 {
			file.Stats = map[int]schema.Stats{1: {Lower: value - random.Int64N(2), Upper: value + random.Int64N(2)}}
		}
		source, matches := randomCondition(random, value, 3)
		condition, err := bind(source, true)
		if err != nil {
			t.Fatal(err)
		}
		if !condition.MightMatch(file) {
			if pruned++; matches {
				t.Fatalf("%s pruned a file that holds %d in partition %v", source, value, derived)
			}
		}
	}
	if pruned < 500 {
		t.Errorf("only %d files were pruned", pruned)
	}
}

// randomCondition returns a condition on id, and whether the value meets it.
func randomCondition(random *rand.Rand, value int64, depth int) (string, bool) {
	if depth > 0 && random.IntN(3) > 0 {
		left, l := randomCondition(random, value, depth-1)
		right, r := randomCondition(random, value, depth-1)
		i := random.IntN(3)
		return fmt.Sprintf([]string{"(%s AND %s)", "(%s OR %s)", "NOT (%s AND %s)"}[i], left, right), []bool{l && r, l || r, !l || !r}[i]
	}
	n, i := random.Int64N(12), random.IntN(8)
	return fmt.Sprintf([]string{"id = %d", "id != %d", "id < %d", "id <= %d", "id > %d", "id >= %d", "id IN (%d, 3)", "(id IS NULL OR id = %d)"}[i], n),
		[]bool{value == n, value != n, value < n, value <= n, value > n, value >= n, value == n || value == 3, value == n}[i]
}

func TestBadConditionsNameTheirCause(t *testing.T) {
	for source, want := range map[string]string{
		"":                                  "expected a column's name",
		"id =":                              "expected a value",
		"id = NULL":                         "write IS NULL",
		"id = 1 id = 2":                     "expected AND, OR",
		"ts > 2026-01-01":                   "single quotes",
		"Name = 'open":                      "never closed",
		"id = 'ten'":                        "not a value of type bigint",
		"name = 'a'":                        `the nearest is "Name"`,
		"id = 1; DROP TABLE t":              "unexpected ';'",
		strings.Repeat("(", 101) + "id = 1": "nested more than 100",
		strings.Repeat("id = 1 OR ", maxLength/9): "longer than",
	} {
		_, err := bind(source, true)
		if fault.ClassOf(err) != fault.Usage || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v; want a usage error with %q", source, err, want)
		}
	}
}

var daysAndHours = &table.Spec{Fields: []table.PartitionField{
	{
		Name: "dt", Type: date, Spell: func(v schema.Value) string { return fmt.Sprint(v) },
		IsSpelling: func(text string) bool { return strings.Trim(text, "0123456789") == "" },
	},
	{Name: "hr", Type: long},
	{Name: "tag", Type: str},
}}

func TestPartitionSpecsMayBePartial(t *testing.T) {
	partitions := []*table.Partition{
		{Spec: daysAndHours, Values: []schema.Value{int64(1), int64(1), "a,b;c"}},
		{Spec: daysAndHours, Values: []schema.Value{int64(1), int64(2), "null"}},
		{Spec: daysAndHours, Values: []schema.Value{int64(2), int64(1), nil}},
		unpartitioned,
	}
	for source, want := range map[string][]int{
		"dt=1970-01-02": {0, 1}, "dt=1": {0, 1}, " dt = 1970-01-02 , hr = 01 ; dt=1970-01-03;": {0, 2},
		"tag='a,b;c'": {0}, "tag=null": {2}, `tag="null"`: {1}, "hr=9": nil,
	} {
		list, err := ParsePartitions(source)
		if err == nil {
			err = list.Check(daysAndHours)
		}
		var got []int
		for i, partition := range partitions {
			if list.Match(partition) {
				got = append(got, i)
			}
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %v, %v; want %v", source, got, err, want)
		}
	}
}

func TestBadPartitionSpecsAreUsageErrors(t *testing.T) {
	for _, source := range []string{"", ";", "dt", "dt=", "hr=1,", "hr=1,hr=2", "day=1", "hr=x", "tag='a", "tag='a'b", "hr=1;;hr=2"} {
		list, err := ParsePartitions(source)
		if err == nil {
			err = list.Check(daysAndHours)
		}
		if fault.ClassOf(err) != fault.Usage {
			t.Errorf("%q: got %v", source, err)
		}
	}
	list, _ := ParsePartitions("hr=1")
	if err := list.Check(unpartitioned.Spec); err == nil || !strings.Contains(err.Error(), "not partitioned") {
		t.Errorf("unpartitioned: got %v", err)
	}
}

func FuzzParsers(f *testing.F) {
	f.Add("NOT (id IN (1, 2) OR name = 'x') AND ts IS NULL")
	f.Add("dt='a''b',hr=1;hr=2")
	f.Fuzz(func(t *testing.T, source string) {
		_, whereErr := bind(source, false)
		_, partitionsErr := ParsePartitions(source)
		for _, err := range []error{whereErr, partitionsErr} {
			if err != nil && fault.ClassOf(err) != fault.Usage {
				t.Errorf("not a usage error: %v", err)
			}
		}
	})
}
