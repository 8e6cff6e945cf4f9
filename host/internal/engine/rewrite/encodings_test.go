package rewrite_test

import (
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
)

// Spark's vectorized reader fails on BYTE_STREAM_SPLIT, and so would on all rows beside it.
func TestOnlyEncodingsThatJavaWritesByDefaultAreCopied(t *testing.T) {
	columns, values := schema.Schema{field(1, schema.Int64)}, slices.Repeat([]any{record{1: int64(7)}}, 50)
	for encoding, want := range map[parquet.Encoding]rewrite.Paths{
		parquet.Encodings.DeltaBinaryPacked: {Copied: 50},
		parquet.Encodings.ByteStreamSplit:   {Repaged: 50},
	} {
		input := foreignFile{properties: []parquet.WriterProperty{
			parquet.WithDictionaryDefault(false), parquet.WithDataPageVersion(parquet.DataPageV2), parquet.WithEncoding(encoding),
		}}.write(t, columns, values)
		task, _ := newTask(t, columns, input)
		task.Writer = rewrite.WriterSettings{NoDictionary: true, PageRows: 50, PageV2: true}
		output := run(t, newEngine(64*mib), task)[0]
		if wantRows(t, readRows(output.Location, columns), values); output.Paths != want {
			t.Errorf("%s took %+v", encoding, output.Paths)
		}
	}
}
