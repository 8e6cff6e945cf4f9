package dating

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/table"
)

// entry is what dating needs of a delete file or vector. Hashes stand for names, to keep the ledger small.
type entry struct {
	ID, Partition uint64
	// DataFile is zero unless the delete names one.
	DataFile                       uint64
	IsEquality, IsVector, IsGlobal bool
	// Sequence is its data sequence number. Added is that of the commit that added it, or table.Unknown.
	Sequence, Added int64
	// IsOurs says that maintd wrote it. NamedMs is the date in its name, or zero.
	IsOurs  bool
	NamedMs int64
	// Date is set only in a ledger.
	Date scan.Date
}

func newEntry(file *scan.DeleteFile) entry {
	e := entry{
		ID: idOf(file), Partition: partitionHash(file.Partition),
		IsEquality: file.IsEquality, IsVector: file.IsVector, IsGlobal: file.Scope == scan.GlobalScope,
		Sequence: file.Sequence, Added: file.FileSequence,
	}
	e.NamedMs, e.IsOurs = readName(file.Location)
	if file.Referenced != "" && !file.IsEquality {
		e.DataFile = xxh3.HashString(file.Referenced)
	}
	return e
}

// idOf ignores the sequence number, as a file keeps its date if it is added again.
func idOf(file *scan.DeleteFile) uint64 {
	return xxh3.HashStringSeed(file.Location, uint64(file.Blob.Offset))
}

func partitionHash(p *table.Partition) uint64 { return xxh3.HashString(manifest.PartitionKey(p)) }

func (e entry) isPositionFile() bool { return !e.IsEquality && !e.IsVector }

// NameMark is what the name of a delete file says of its date, just before "-deletes". It outlasts
// the snapshots and the state. A bound is left out, as another process may know better.
func NameMark(date scan.Date) string {
	if date.Ms <= 0 || date.IsBound {
		return ""
	}
	return fmt.Sprintf("-since-%d", date.Ms)
}

var ourName = regexp.MustCompile(`^maintd-[0-9a-f-]{36}(?:-since-(\d{1,15}))?-deletes\.(?:parquet|puffin)$`)

// DateInName returns scan.UnknownDate for a name without a mark.
func DateInName(location string) scan.Date {
	if ms, _ := readName(location); ms != 0 {
		return scan.Date{Ms: ms}
	}
	return scan.UnknownDate
}

func readName(location string) (ms int64, isOurs bool) {
	m := ourName.FindStringSubmatch(location[max(strings.LastIndex(location, "maintd-"), 0):])
	if m == nil {
		return 0, false
	}
	ms, _ = strconv.ParseInt(m[1], 10, 64) // zero if it has no date
	return ms, true
}

// sources holds the oldest dates of some deletes, for those that may have taken them in.
type sources struct {
	byDataFile map[uint64]scan.Date
	// shared is for the deletes that name no data file, and all for every delete. Both are by partition.
	shared, all map[uint64]scan.Date
	global      scan.Date
	oldest      scan.Date
}

func newSources() *sources {
	return &sources{byDataFile: map[uint64]scan.Date{}, shared: map[uint64]scan.Date{}, all: map[uint64]scan.Date{}}
}

func (s *sources) add(e entry, date scan.Date) {
	switch {
	case e.DataFile != 0:
		s.byDataFile[e.DataFile] = scan.Earlier(s.byDataFile[e.DataFile], date)
	case e.IsGlobal:
		s.global = scan.Earlier(s.global, date)
	default:
		s.shared[e.Partition] = scan.Earlier(s.shared[e.Partition], date)
	}
	s.all[e.Partition] = scan.Earlier(s.all[e.Partition], date)
	s.oldest = scan.Earlier(s.oldest, date)
}

// of returns the oldest date that a delete may have taken in, or zero.
func (s *sources) of(e entry) scan.Date {
	switch {
	case e.IsGlobal:
		return s.oldest
	case e.DataFile == 0:
		return scan.Earlier(s.all[e.Partition], s.global)
	}
	return scan.Earlier(s.byDataFile[e.DataFile], scan.Earlier(s.shared[e.Partition], s.global))
}
