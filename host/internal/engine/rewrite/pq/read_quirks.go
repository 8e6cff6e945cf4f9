package pq

import (
	"bytes"
	"fmt"
	"slices"

	"maintd/host/internal/engine/rewrite/thrift"
)

// maxDictionaryHeaderBytes is more than the header of a dictionary page takes.
const maxDictionaryHeaderBytes = 100

// quirks are the faults of a file's writer that parquet-java's reader makes up for.
type quirks struct {
	// shortChunks says that a chunk's recorded size leaves out its dictionary's header.
	shortChunks bool
	// carriesPrefixes says that the first value of a DELTA_BYTE_ARRAY page may share a
	// prefix with the last of the page before. No such page can be read alone.
	carriesPrefixes bool
}

func quirksOf(footer thrift.Struct) quirks {
	createdBy := footer.Bytes(6)
	// Trino's name starts alike: parquet-mr-trino.
	if writer, _, _ := bytes.Cut(createdBy, []byte(" ")); len(createdBy) > 0 && string(writer) != "parquet-mr" {
		return quirks{}
	}
	var version [3]int // the oldest writers state none
	_, _ = fmt.Sscanf(string(createdBy), "parquet-mr version %d.%d.%d", &version[0], &version[1], &version[2])
	isBefore := func(fixedIn ...int) bool { return slices.Compare(version[:], fixedIn) < 0 }
	return quirks{shortChunks: isBefore(1, 2, 9), carriesPrefixes: isBefore(1, 8, 0)}
}

// miscountsDictionaries tells the releases of Arrow that could record wrong bounds and null counts
// for a column that they were given as dictionary arrays.
func miscountsDictionaries(footer thrift.Struct) bool {
	const fixedIn = 12
	var major int
	_, _ = fmt.Sscanf(string(footer.Bytes(6)), "parquet-cpp-arrow version %d", &major)
	return isWrittenBy(footer, "parquet-cpp-arrow") && major < fixedIn
}

// allowFor adjusts a chunk of a file whose pages end at dataEnd.
func (q quirks) allowFor(c *chunk, dataEnd int64) {
	if q.shortChunks {
		c.end = min(c.end+maxDictionaryHeaderBytes, dataEnd)
	}
	if q.carriesPrefixes && slices.Contains(c.metadata.AppendInts(nil, 2), deltaByteArray) {
		c.carriesPrefixes, c.offsetIndex = true, span{}
	}
}
