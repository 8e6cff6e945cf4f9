package meta

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"maintd/host/internal/base/fault"
)

// Change is what one commit does to the metadata.
type Change struct {
	// Snapshot, if set, is added, and becomes the head of Branch.
	Snapshot *Snapshot
	Branch   string
	// Statistics and PartitionStatistics, if set, each take the place of any file
	// of their kind that their snapshot has.
	Statistics          *StatisticsFile
	PartitionStatistics *PartitionStatisticsFile
	// RemoveStatistics, RemoveSnapshots and AddSnapshots each make a change by themselves.
	RemoveStatistics *RemoveStatistics
	RemoveSnapshots  *RemoveSnapshots
	AddSnapshots     *AddSnapshots
}

// Suffix is how the name of the table's next metadata file ends.
func (t *Table) Suffix() (string, error) {
	switch codec := t.Properties["write.metadata.compression-codec"]; strings.ToLower(codec) {
	case "", "none":
		return ".metadata.json", nil
	case "gzip":
		return ".gz.metadata.json", nil
	default:
		return "", fault.Unsupportedf("write.metadata.compression-codec %q is not supported; use none or gzip", codec)
	}
}

// logLength is how many earlier versions the metadata names.
func (t *Table) logLength() (int64, error) {
	length, err := t.Properties.Int("write.metadata.previous-versions-max", 100)
	return max(1, length), err
}

// SplitLog returns the metadata files that Apply drops from the log, and those that it leaves there.
func (t *Table) SplitLog() (displaced, kept []string, _ error) {
	length, err := t.logLength()
	if err != nil {
		return nil, nil, err
	}
	var files []string
	for _, logged := range t.Log {
		files = append(files, logged.File)
	}
	files = append(files, t.File)
	first := max(0, int64(len(files))-length)
	return files[:first], files[first:], nil
}

// Apply returns the next metadata file, and how its name must end.
func (t *Table) Apply(change Change) (data []byte, suffix string, err error) {
	if suffix, err = t.Suffix(); err != nil {
		return nil, "", err
	}
	logLength, err := t.logLength()
	if err != nil {
		return nil, "", err
	}
	p := &patch{}
	document := p.object(t.plain)
	if change.Snapshot != nil {
		t.addSnapshot(p, document, change)
	} else {
		// Readers refuse a history that runs backwards, whoever's clock is wrong.
		document["last-updated-ms"] = p.encode(max(time.Now().UnixMilli(), t.LastUpdatedMs+1))
	}
	if file := change.Statistics; file != nil {
		document["statistics"] = p.withFile(document["statistics"], file.SnapshotID, file)
	}
	if file := change.PartitionStatistics; file != nil {
		document["partition-statistics"] = p.withFile(document["partition-statistics"], file.SnapshotID, file)
	}
	if change.RemoveStatistics != nil {
		change.RemoveStatistics.apply(p, document)
	}
	if change.RemoveSnapshots != nil {
		change.RemoveSnapshots.apply(p, document)
	}
	if change.AddSnapshots != nil {
		change.AddSnapshots.apply(p, document)
	}

	var log []json.RawMessage
	p.decode(document["metadata-log"], &log)
	log = append(log, p.encode(map[string]any{"timestamp-ms": t.LastUpdatedMs, "metadata-file": t.File}))
	document["metadata-log"] = p.encode(log[max(0, int64(len(log))-logLength):])

	data = p.join(document)
	if p.err != nil {
		return nil, "", fmt.Errorf("table metadata %s: %w", t.File, p.err)
	}
	if strings.HasPrefix(suffix, ".gz") {
		data = compress(data)
	}
	return data, suffix, nil
}

func (t *Table) addSnapshot(p *patch, document map[string]json.RawMessage, change Change) {
	s := change.Snapshot
	document["snapshots"] = p.appended(document["snapshots"], s)
	document["last-updated-ms"] = p.encode(s.TimestampMs)
	if t.FormatVersion > 1 {
		document["last-sequence-number"] = p.encode(s.SequenceNumber)
	}
	if s.FirstRowID != nil && s.AddedRows != nil {
		document["next-row-id"] = p.encode(*s.FirstRowID + *s.AddedRows)
	}

	refs := p.object(document["refs"])
	ref := p.object(refs[change.Branch])
	ref["snapshot-id"], ref["type"] = p.encode(s.ID), p.encode("branch")
	refs[change.Branch] = p.join(ref)
	document["refs"] = p.join(refs)
	if change.Branch == MainBranch {
		document["current-snapshot-id"] = p.encode(s.ID)
		document["snapshot-log"] = p.appended(document["snapshot-log"],
			map[string]int64{"timestamp-ms": s.TimestampMs, "snapshot-id": s.ID})
	}
}

func compress(data []byte) []byte {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = w.Write(data) // a bytes.Buffer does not fail
	_ = w.Close()
	return out.Bytes()
}

// patch edits JSON text, and keeps its first error.
type patch struct{ err error }

func (p *patch) decode(raw []byte, into any) {
	if len(raw) > 0 && p.err == nil {
		p.err = json.Unmarshal(raw, into)
	}
}

func (p *patch) encode(value any) json.RawMessage {
	raw, err := json.Marshal(value)
	if p.err == nil {
		p.err = err
	}
	return raw
}

func (p *patch) object(raw []byte) map[string]json.RawMessage {
	var members map[string]json.RawMessage
	p.decode(raw, &members)
	if members == nil {
		return map[string]json.RawMessage{}
	}
	return members
}

// join does not parse the members again, as json.Marshal would: the time
// between reading a table and publishing decides races with its writers.
func (p *patch) join(members map[string]json.RawMessage) json.RawMessage {
	out := []byte{'{'}
	for i, key := range slices.Sorted(maps.Keys(members)) {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(append(out, p.encode(key)...), ':'), members[key]...)
	}
	return append(out, '}')
}

func (p *patch) appended(array json.RawMessage, value any) json.RawMessage {
	if len(array) == 0 || string(array) == "null" {
		array = []byte("[]")
	}
	if array[0] != '[' {
		p.err = fmt.Errorf("%.20s is not a list", array)
		return nil
	}
	items := bytes.TrimSpace(array[1 : len(array)-1])
	if len(items) == 0 {
		return p.encode([]any{value})
	}
	return slices.Concat([]byte("["), items, []byte(","), p.encode(value), []byte("]"))
}

// Compressed returns the metadata in a form that is small, and that Parse takes.
func (t *Table) Compressed() []byte { return compress(t.plain) }
