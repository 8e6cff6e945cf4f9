package tableschema

import (
	"fmt"
	"strings"
	"testing"
)

func rowOf(id int, declared string) string {
	return fmt.Sprintf(`{"type":"ROW","fields":[{"id":%d,"name":"x","type":%q}]}`, id, declared)
}

func arrayOf(declared string) string { return fmt.Sprintf(`{"type":"ARRAY","element":%q}`, declared) }

func TestAChangeKeepsValuesOrCastsThemOrIsRefused(t *testing.T) {
	const kept, cast, noRule, timeZone = "kept", "cast", "cannot cast", "time zone"
	const local = "TIMESTAMP(3) WITH LOCAL TIME ZONE"
	for _, c := range []struct{ from, to, want string }{
		{"INT NOT NULL", "BIGINT", kept},
		{"INT", "INT NOT NULL", kept},
		{"CHAR(2)", "STRING", kept},
		{"DECIMAL(5, 2)", "DECIMAL(6, 3)", kept},
		{"TIMESTAMP(3)", "TIMESTAMP(9)", kept},
		{rowOf(3, "INT"), rowOf(4, "STRING"), kept},
		{arrayOf("INT"), arrayOf("BIGINT"), kept},
		{"BIGINT", "INT", cast},
		{"INT", "DOUBLE", cast},
		{"CHAR(2)", "CHAR(3)", cast},
		{"VARCHAR(2)", "VARCHAR(3)", cast},
		{"BINARY(2)", "BINARY(3)", cast},
		{"STRING", "BYTES", cast},
		{"DECIMAL(5, 2)", "DECIMAL(5, 3)", cast},
		{local, "BIGINT", cast},
		{rowOf(3, "INT"), rowOf(3, "STRING"), cast},
		{arrayOf("INT"), arrayOf("STRING"), cast},
		{arrayOf("INT"), "STRING", cast},
		{"TIMESTAMP(3)", local, timeZone},
		{arrayOf(local), "STRING", timeZone},
		{"DATE", "INT", noRule},
		{arrayOf("INT"), "INT", noRule},
		{"STRING", arrayOf("INT"), noRule},
		{"VARIANT", "STRING", noRule},
		{`{"type":"MULTISET","element":"INT"}`, "STRING", noRule},
		{`{"type":"MAP","key":"INT","value":"INT"}`, `{"type":"MAP","key":"STRING","value":"INT"}`, noRule},
		{"STRING", "CHAR(65536)", "at most 65535"},
	} {
		e, got := withColumn(t, c.from).EvolutionTo(withColumn(t, c.to)), kept
		if len(e.Casts) > 0 {
			got = cast
		}
		for _, err := range e.Refusals {
			got = err.Error()
		}
		if got != c.want && (c.want == cast || !strings.Contains(got, c.want)) {
			t.Errorf("%s to %s: got %q, want %q", c.from, c.to, got, c.want)
		}
	}
}

func TestTwoCastsStandForOneOnlyIfNoneChangesAValue(t *testing.T) {
	twoFields := `{"type":"ROW","fields":[{"id":3,"name":"x","type":"INT"},{"id":4,"name":"y","type":"INT"}]}`
	for _, c := range []struct {
		written, intermediate, latest string
		mayDiffer                     bool
	}{
		{"INT", "INT", "STRING", false},
		{"INT", "STRING", "STRING NOT NULL", false},
		{"TINYINT", "INT", "BIGINT", false},
		{rowOf(3, "TINYINT"), twoFields, rowOf(3, "BIGINT"), false},
		{"VARCHAR(2)", "VARCHAR(3)", "VARCHAR(4)", true},
		{"FLOAT", "DOUBLE", "STRING", true},
		{"BIGINT", "INT", "BIGINT", true},
		{arrayOf("INT"), arrayOf("DOUBLE"), arrayOf("STRING"), true},
		{rowOf(3, "INT"), twoFields, "STRING", true},
		{rowOf(3, "INT"), twoFields, rowOf(4, "INT"), true},
	} {
		_, got := withColumn(t, c.written).CastsTwice(withColumn(t, c.intermediate), withColumn(t, c.latest))
		if got != c.mayDiffer {
			t.Errorf("%s to %s to %s: got %t, want %t", c.written, c.intermediate, c.latest, got, c.mayDiffer)
		}
	}
}
