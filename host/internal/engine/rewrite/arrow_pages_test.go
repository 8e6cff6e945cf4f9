package rewrite_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	ps "github.com/apache/arrow-go/v18/parquet/schema"
)

// readPage is what arrow-go finds in one data page.
type readPage struct {
	rows, nulls int64
	startsRow   bool
	within      func(low, high []byte) bool
}

func pagesOf(chunk file.ColumnChunkReader) []readPage {
	switch r := chunk.(type) {
	case *file.BooleanColumnChunkReader:
		return readPages(r, r.ReadBatchInPage, func(v bool, bound []byte) int { return cmp.Compare(map[bool]byte{true: 1}[v], bound[0]) })
	case *file.Int32ColumnChunkReader:
		return readPages(r, r.ReadBatchInPage, compareNumber[int32])
	case *file.Int64ColumnChunkReader:
		return readPages(r, r.ReadBatchInPage, compareNumber[int64])
	case *file.Float32ColumnChunkReader:
		return readPages(r, r.ReadBatchInPage, compareNumber[float32])
	case *file.Float64ColumnChunkReader:
		return readPages(r, r.ReadBatchInPage, compareNumber[float64])
	case *file.ByteArrayColumnChunkReader:
		return readPages(r, r.ReadBatchInPage, func(v parquet.ByteArray, bound []byte) int { return bytes.Compare(v, bound) })
	default:
		return readPages(r, r.(*file.FixedLenByteArrayColumnChunkReader).ReadBatchInPage, func(v parquet.FixedLenByteArray, bound []byte) int {
			if _, signed := r.Descriptor().LogicalType().(ps.DecimalLogicalType); signed && v[0] != bound[0] {
				return cmp.Compare(int8(v[0]), int8(bound[0]))
			}
			return bytes.Compare(v, bound)
		})
	}
}

func compareNumber[T int32 | int64 | float32 | float64](v T, bound []byte) int {
	var number T
	must(binary.Decode(bound, binary.LittleEndian, &number))
	return cmp.Compare(v, number)
}

func readPages[T any](r file.ColumnChunkReader, read func(int64, []T, []int16, []int16) (int64, int, error), compare func(T, []byte) int) (pages []readPage) {
	const most = 4096
	def, rep, buffer := make([]int16, most), make([]int16, most), make([]T, most)
	for r.HasNext() {
		levels, n, err := read(most, buffer, def, rep)
		check(err)
		values := slices.Clone(buffer[:n])
		for i := range values { // byte arrays point into the page
			switch v := any(&values[i]).(type) {
			case *parquet.ByteArray:
				*v = slices.Clone(*v)
			case *parquet.FixedLenByteArray:
				*v = slices.Clone(*v)
			}
		}
		page := readPage{nulls: levels - int64(n), startsRow: rep[0] == 0, within: func(low, high []byte) bool {
			return !slices.ContainsFunc(values, func(v T) bool { return compare(v, low) < 0 || compare(v, high) > 0 })
		}}
		for _, level := range rep[:levels] {
			if level == 0 {
				page.rows++
			}
		}
		pages = append(pages, page)
	}
	return pages
}
