package meta

import (
	"encoding/json"
	"fmt"
	"slices"
)

// StatisticsFile is a Puffin file that describes one snapshot.
type StatisticsFile struct {
	SnapshotID int64  `json:"snapshot-id"`
	Path       string `json:"statistics-path"`
	Size       int64  `json:"file-size-in-bytes"`
	FooterSize int64  `json:"file-footer-size-in-bytes"`
	Blobs      []Blob `json:"blob-metadata"`
}

// Blob is what the metadata repeats of one blob of a StatisticsFile.
type Blob struct {
	Type           string            `json:"type"`
	SnapshotID     int64             `json:"snapshot-id"`
	SequenceNumber int64             `json:"sequence-number"`
	Fields         []int             `json:"fields"`
	Properties     map[string]string `json:"properties,omitempty"`
}

// PartitionStatisticsFile has a row for each partition of one snapshot.
type PartitionStatisticsFile struct {
	SnapshotID int64  `json:"snapshot-id"`
	Path       string `json:"statistics-path"`
	Size       int64  `json:"file-size-in-bytes"`
}

// statisticsJSON is decoded on demand: most jobs never look at it.
type statisticsJSON struct {
	Columns    json.RawMessage `json:"statistics"`
	Partitions json.RawMessage `json:"partition-statistics"`
}

// StatisticsFiles returns the files of both kinds that the table lists.
func (t *Table) StatisticsFiles() (columns []StatisticsFile, partitions []PartitionStatisticsFile, err error) {
	var p patch
	p.decode(t.statistics.Columns, &columns)
	p.decode(t.statistics.Partitions, &partitions)
	if p.err != nil {
		return nil, nil, fmt.Errorf("table metadata %s: its lists of statistics: %w", t.File, p.err)
	}
	return columns, partitions, nil
}

// Statistics is StatisticsFiles by snapshot id.
func (t *Table) Statistics() (map[int64]*StatisticsFile, map[int64]*PartitionStatisticsFile, error) {
	columnFiles, partitionFiles, err := t.StatisticsFiles()
	if err != nil {
		return nil, nil, err
	}
	columns, partitions := map[int64]*StatisticsFile{}, map[int64]*PartitionStatisticsFile{}
	for i, file := range columnFiles {
		columns[file.SnapshotID] = &columnFiles[i]
	}
	for i, file := range partitionFiles {
		partitions[file.SnapshotID] = &partitionFiles[i]
	}
	return columns, partitions, nil
}

// withFile returns a list of statistics in which a snapshot has the given file.
func (p *patch) withFile(array json.RawMessage, snapshotID int64, file any) json.RawMessage {
	others := slices.DeleteFunc(p.items(array), func(i item) bool { return i.SnapshotID == snapshotID })
	return p.encode(append(others, item{raw: p.encode(file)}))
}
