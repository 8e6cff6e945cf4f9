package compact

import (
	"testing"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/paimon/tableschema"
)

func TestPagesAreSmallForLookupsUnlessTheTableSizesThem(t *testing.T) {
	id := schema.Schema{{ID: 0, Name: "id", Required: true, Type: schema.Type{Kind: schema.Int64}}}
	for _, c := range []struct {
		options tableschema.Options
		rows    int64 // 0 is Java's limit
	}{
		{tableschema.Options{}, 0},
		{tableschema.Options{"changelog-producer": "lookup"}, lookupPageRows},
		{tableschema.Options{"deletion-vectors.enabled": "true"}, lookupPageRows},
		{tableschema.Options{"changelog-producer": "lookup", "parquet.page.size": "2097152"}, 0},
		{tableschema.Options{"changelog-producer": "lookup", "parquet.page.row.count.limit": "50000"}, 50_000},
	} {
		settings, err := writerSettings(&tableschema.Schema{Columns: id, PrimaryKeys: id, Options: c.options})
		if err != nil || settings.PageRows != c.rows {
			t.Errorf("%v: got pages of %d rows and the error %v, want %d rows", c.options, settings.PageRows, err, c.rows)
		}
	}
}
