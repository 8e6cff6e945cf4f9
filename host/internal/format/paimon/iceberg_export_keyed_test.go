package paimon

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/engine/avro"
	"maintd/host/internal/format/paimon/icebergexport"
)

// wantExportedLevels checks that Iceberg readers see one live file for each of the given levels, and no other.
func (f keyedFixture) wantExportedLevels(want ...int) {
	f.Helper()
	levels := map[string]int{}
	for _, file := range f.rival().scan().Units()[0].Files {
		levels[path.Base(file.Location)] = file.Level
	}
	hint := string(must(os.ReadFile(f.path("metadata/version-hint.text"))))
	var version exportedVersion
	must(0, json.Unmarshal(must(os.ReadFile(f.path("metadata/v"+hint+".metadata.json"))), &version))
	var got []int
	f.eachAvroRecord(version.Snapshots[len(version.Snapshots)-1].List, func(m *avro.Record) {
		f.eachAvroRecord(m.String(500), func(entry *avro.Record) {
			if isDeleted := entry.Int(0, 0) == 2; !isDeleted {
				got = append(got, levels[path.Base(entry.Get(2).(*avro.Record).String(100))])
			}
		})
	})
	slices.Sort(got)
	if !slices.Equal(got, want) {
		f.Fatalf("Iceberg readers see files of the levels %v, want %v", got, want)
	}
}

func TestTopLevelFilesWithRetractionsAreNotExported(t *testing.T) {
	f := newKeyedFixture(t, nil)
	f.put(5, 1, 1, -2)
	f.put(5, 2, 3, 4)
	var log bytes.Buffer
	f.table.Log = slog.New(slog.NewTextHandler(&log, nil))

	f.startExport(map[string]string{"bucket": "1"})

	f.wantExportedLevels(5)
	if !strings.Contains(log.String(), "compact --full") {
		t.Fatalf("the log is %q, want a warning that names compact --full", &log)
	}
}

func TestOnlyTheOldestRunIsExportedAfterTheLevelsWereLowered(t *testing.T) {
	lowered := map[string]string{"bucket": "1", "num-sorted-run.compaction-trigger": "3"}
	for name, newer := range map[string]struct {
		level int
		ids   []int64
	}{
		"above the top level": {4, []int64{1}},
		"at the top level":    {3, []int64{1}},
		"with retractions":    {4, []int64{-1}},
	} {
		t.Run("committed "+name, func(t *testing.T) {
			f := newKeyedFixture(t, nil)
			f.put(5, 1, 1, 2)
			f.startExport(lowered)
			f.put(newer.level, 2, newer.ids...)
			f.wantExportedLevels(5)
		})
		t.Run("found "+name, func(t *testing.T) {
			f := newKeyedFixture(t, nil)
			f.put(5, 1, 1, 2)
			f.put(newer.level, 2, newer.ids...)
			f.startExport(lowered)
			f.wantExportedLevels(5)
		})
	}
}

func TestAnExportOfLevel0IsRefused(t *testing.T) {
	f := newKeyedFixture(t, nil)
	f.startExport(map[string]string{"bucket": "1", "num-levels": "1"})
	err := icebergexport.CheckWritable(f.Context(), f.main(), must(f.main().LatestSchema(f.Context())))
	if fault.ClassOf(err) != fault.Unsupported || !strings.Contains(err.Error(), "num-levels") {
		t.Fatalf("got %v, want a refusal that names num-levels", err)
	}
}
