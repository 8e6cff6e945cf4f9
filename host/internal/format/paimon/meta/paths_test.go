package meta

import (
	"testing"
	"time"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/table"
)

func TestPartitionFoldersAreSpelledAsJavaSpellsThem(t *testing.T) {
	ten := time.Date(2024, 1, 1, 10, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		kind         schema.Kind
		value        schema.Value
		legacy, cast string
	}{
		{schema.Date, int64(19723), "19723", "2024-01-01"},
		{schema.Time, int64(1500 * time.Millisecond), "1500", "00%3A00%3A01.5"},
		{schema.Timestamp, ten, "2024-01-01T10%3A00", "2024-01-01 10%3A00%3A00.000"},
		{schema.Timestamp, ten.Add(120 * time.Millisecond), "2024-01-01T10%3A00%3A00.120", "2024-01-01 10%3A00%3A00.120"},
		{schema.Double, 1e7, "1.0E7", "1.0E7"},
		{schema.String, "../é %\n", "..%2Fé %25%0A", "..%2Fé %25%0A"},
		{schema.String, "\u2003\t", "__DEFAULT_PARTITION__", "__DEFAULT_PARTITION__"},
		{schema.String, "\u00a0", "\u00a0", "\u00a0"},
		{schema.Int32, nil, "__DEFAULT_PARTITION__", "__DEFAULT_PARTITION__"},
	} {
		spec := &table.Spec{Fields: []table.PartitionField{{Name: "k=", Type: schema.Type{Kind: c.kind, Precision: 3}}}}
		for legacy, want := range map[string]string{"true": c.legacy, "false": c.cast} {
			layout := NewDataLayout(tableschema.Options{"partition.legacy-name": legacy})
			if got := layout.BucketDir(&table.Partition{Spec: spec, Values: []schema.Value{c.value}}, 3); got != "k%3D="+want+"/bucket-3" {
				t.Errorf("%v with legacy-name=%s is in %q, want %q", c.value, legacy, got, want)
			}
		}
	}
}
