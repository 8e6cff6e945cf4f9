package paimon

import (
	"encoding/json"
	"fmt"
	"reflect"
	"testing"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/paimon/scan"
	"maintd/host/internal/table"
)

// retype adds a schema in which id has some type.
func (f *fixture) retype(schemaID int, declared string) {
	fields := fmt.Sprintf(`[{"id":0,"name":"id","type":%q},{"id":1,"name":"part","type":"STRING"}]`, declared)
	changes := map[string]any{"id": schemaID, "fields": json.RawMessage(fields)}
	f.editJSON("schema/schema-0", fmt.Sprintf("schema/schema-%d", schemaID), changes)
}

func TestACastGoesStraightToTheLatestType(t *testing.T) {
	f := newFixture(t, nil, 300, 2)
	f.retype(1, "TINYINT")
	f.retype(2, "TIMESTAMP(3)")
	must(f.rewrite(2).commit())
	f.wantIDs(300_000, 2000)
}

func TestATypeChangeDuringACompactionConflictsIfValuesWouldBeCastTwice(t *testing.T) {
	f := newFixture(t, nil, 300, 2)
	f.retype(1, "TINYINT")
	p := f.rewrite(2)
	f.retype(2, "BIGINT")
	p.wantRefused(fault.Conflict, `the type of column "id" changed`)
}

func TestATypeChangeDuringACompactionIsHarmlessIfNothingWasCast(t *testing.T) {
	f := newFixture(t, nil, 300, 2)
	p := f.rewrite(2)
	f.retype(1, "TINYINT")
	must(p.commit())
	f.wantIDs(300, 2)
}

func TestATypeChangeDuringAMergeConflictsIfTheColumnDecidesTheResult(t *testing.T) {
	withValue := func(declared string) json.RawMessage {
		return fmt.Appendf(nil, `[{"id":0,"name":"id","type":"BIGINT"},{"id":1,"name":"part","type":"STRING"},`+
			`{"id":2,"name":"v","type":%q}]`, declared)
	}
	for _, c := range []struct {
		options   map[string]string
		conflicts bool
	}{
		{nil, false},
		{map[string]string{"sequence.field": "v"}, true},
		{map[string]string{"merge-engine": "aggregation", "fields.v.aggregate-function": "sum"}, true},
	} {
		f := newKeyedFixture(t, c.options)
		f.put(0, 1, 1, 2)
		f.put(0, 2, 2, 3)
		f.editJSON("schema/schema-0", "schema/schema-1", map[string]any{"id": 1, "fields": withValue("INT")})
		p := f.merge(2, 5)
		f.editJSON("schema/schema-0", "schema/schema-2", map[string]any{"id": 2, "fields": withValue("BIGINT")})
		if c.conflicts {
			p.wantRefused(fault.Conflict, `the type of column "v" changed`)
		} else {
			must(p.commit())
		}
	}
}

func TestACastThatChangesTheOrderLeavesOnlyTheCountOfNulls(t *testing.T) {
	f := newFixture(t, nil, 300)
	f.retype(1, "TINYINT")
	options := table.ScanOptions{StatsFor: func(schema.Schema) ([]int, error) { return []int{0}, nil }}
	file := must(scan.Read(t.Context(), f.table.Table, options)).Units()[0].Files[0]
	if got, want := file.StatsOf(0), (schema.Stats{Nulls: 0, NaNs: -1}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
