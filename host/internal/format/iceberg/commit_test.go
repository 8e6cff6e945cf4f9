package iceberg

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/store/storetest"
	"maintd/host/internal/table"
)

func TestCommitRecordsExactFigures(t *testing.T) {
	for _, version := range []string{"1", "2"} {
		f := newFixture(t, map[string]string{"format-version": version})
		p := f.prepare()
		f.append("a")
		f.check(f.commit(p))
		f.expect(4)
		summary := f.metadata().Head("main").Summary
		for key, want := range map[string]string{
			"operation": "replace", "added-data-files": "1", "deleted-data-files": "2", "added-records": "2", "deleted-records": "2",
			"total-records": "5", "changed-partition-count": "1", "engine-version": "1.2", "maintd.planner": "binpack",
		} {
			if summary[key] != want {
				t.Errorf("v%s: %s is %q, want %q", version, key, summary[key], want)
			}
		}
		if got, want := f.scan().Units()[0].Files[0].MinSequence, map[string]int64{"1": 0, "2": 2}[version]; got != want {
			t.Errorf("v%s: the output has sequence number %d, want the planned snapshot's, %d", version, got, want)
		}
	}
}

func TestATotalThatTheParentLacksStaysUnknown(t *testing.T) {
	f := newFixture(t, nil)
	f.edit(func(d object) { delete(d["snapshots"].([]any)[1].(object)["summary"].(object), "total-files-size") })
	f.check(f.commit(f.prepare()))
	if bytes := f.scan().Info().Snapshot.Bytes; bytes != table.Unknown {
		t.Errorf("the total is %d", bytes)
	}
}

func TestLostRacesAreRetriedWithoutRewritingManifests(t *testing.T) {
	f := newFixture(t, nil)
	p, before := f.prepare(), len(f.metadataFiles())
	const races = 3
	for n := range races {
		f.faulty.Before(n+1, storetest.WriteIfAbsent, "", func(storetest.Call) error { f.append("a"); return nil })
	}
	f.check(f.commit(p))
	f.expect(3 + races)
	written := slices.DeleteFunc(f.faulty.Calls(), func(c storetest.Call) bool {
		return c.Op != storetest.Write || !strings.HasSuffix(c.Location, ".avro") || strings.Contains(c.Location, "snap-")
	})
	// Each append leaves three files; we leave two manifests, a list and the metadata.
	if left := len(f.metadataFiles()) - before - 3*races; len(written) != 2 || left != 4 {
		t.Errorf("wrote %d manifests and left %d files, want 2 and 4", len(written), left)
	}
}

func TestConflictsLeaveNoMetadataBehind(t *testing.T) {
	for words, interfere := range map[string]func(*fixture){
		"removed or rewritten": func(f *fixture) { f.check(f.commit(f.prepare())) },
		"another was created":  func(f *fixture) { f.edit(func(d object) { d["table-uuid"] = "other" }) },
		"format version 3":     func(f *fixture) { f.edit(func(d object) { d["format-version"] = 3 }) },
		"rolled back": func(f *fixture) {
			f.edit(func(d object) {
				d["current-snapshot-id"], d["refs"] = d["snapshots"].([]any)[0].(object)["snapshot-id"], nil
			})
		},
	} {
		f := newFixture(t, nil)
		p := f.prepare()
		interfere(f)
		before := f.metadataFiles()
		f.refused(f.commit(p), fault.Conflict, words)
		if after := f.metadataFiles(); !slices.Equal(before, after) {
			t.Errorf("%s: the files went from %v to %v", words, before, after)
		}
	}
}

func TestOutputsWithOtherRowsAreNotCommitted(t *testing.T) {
	f := newFixture(t, nil)
	p := f.prepare()
	p.rewritten[0].Outputs[0].Rows--
	f.refused(f.commit(p), fault.Failed, "differ from them by 1 rows")
}

// sweep fails each storage call of a commit in turn.
func sweep(t *testing.T, setUp func(*testing.T) *fixture) {
	for name, inject := range map[string]func(*storetest.Faulty, int){
		"failure":    func(s *storetest.Faulty, n int) { s.FailAt(n, storetest.Any, "") },
		"lost reply": func(s *storetest.Faulty, n int) { s.LoseReplyAt(n, storetest.Any, "") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for n := 1; ; n++ {
				f := setUp(t)
				p, before, start := f.prepare(), f.metadataFiles(), len(f.faulty.Calls())
				inject(f.faulty, n)
				err := f.commit(p)
				calls := len(f.faulty.Calls()) - start
				f.faulty.Heal()
				switch snapshots := len(f.metadata().Snapshots); {
				case err == nil && snapshots == 3:
					f.expect(3)
				case fault.ClassOf(err) == fault.Failed && errors.Is(err, storetest.ErrInjected) && slices.Equal(before, f.metadataFiles()):
					f.expect(4)
				default:
					t.Fatalf("call %d: %v, with %d snapshots and the files %v", n, err, snapshots, f.metadataFiles())
				}
				if n > calls {
					return
				}
			}
		})
	}
}

func TestOneFaultEitherCommitsOnceOrLeavesNothing(t *testing.T) {
	sweep(t, func(t *testing.T) *fixture { return newFixture(t, nil) })
}

func TestAnOutcomeThatCannotBeSettledKeepsItsFiles(t *testing.T) {
	f := newFixture(t, nil)
	p := f.prepare()
	f.faulty.LoseReplyAt(1, storetest.WriteIfAbsent, "")
	f.faulty.FailAt(storetest.Every, storetest.Read, "v4.metadata.json")
	f.refused(f.commit(p), fault.Unknown, "may or may not")
	f.faulty.Heal()
	f.expect(3)
}

func TestACommitThatLandsLateLandsOnce(t *testing.T) {
	f := newFixture(t, nil)
	p, version := f.prepare(), filepath.Join(f.dir, "metadata", "v4.metadata.json")
	f.faulty.LoseReplyAt(1, storetest.WriteIfAbsent, "")
	// The first request stays in flight until just before the second.
	var held bool
	f.faulty.Before(storetest.Every, storetest.Read, "version-hint", func(storetest.Call) error {
		held = held || os.Rename(version, version+".late") == nil
		return nil
	})
	f.faulty.Before(2, storetest.WriteIfAbsent, "", func(storetest.Call) error { return os.Rename(version+".late", version) })
	f.check(f.commit(p))
	f.expect(3)
	if !held || len(f.metadata().Snapshots) != 3 {
		t.Errorf("held: %v, snapshots: %d", held, len(f.metadata().Snapshots))
	}
}

func TestCancellingSettlesASnapshotThatWasSent(t *testing.T) {
	f := newFixture(t, nil)
	p := f.prepare()
	ctx, cancel := context.WithCancel(t.Context())
	f.faulty.Before(1, storetest.WriteIfAbsent, "", func(storetest.Call) error { cancel(); return nil })
	f.faulty.LoseReplyAt(1, storetest.WriteIfAbsent, "")
	_, err := p.Commit(ctx, p.rewritten, table.Origin{})
	f.check(err)
	f.expect(3)
}

func TestTheFenceRemovesOnlyFilesThatCouldReplaceOursOrItsParent(t *testing.T) {
	f := newFixture(t, nil)
	p := f.prepare()
	aimedAt := func(version int) string {
		return fmt.Sprintf(`{"metadata-log": [{"metadata-file": "/t/metadata/v%d.metadata.json"}]}`, version-1)
	}
	survives := map[string]bool{aimedAt(3): false, aimedAt(4): false, aimedAt(5): true, aimedAt(4)[:20]: true}
	paths := map[string]string{}
	for content := range survives {
		paths[content] = filepath.Join(f.dir, "metadata", fmt.Sprintf("%08d-aaaa-bbbb-cccc-0123456789ab.metadata.json", len(paths)))
		f.check(os.WriteFile(paths[content], []byte(content), 0o600))
	}
	f.check(f.commit(p))
	for content, want := range survives {
		if _, err := os.Stat(paths[content]); (err == nil) != want {
			t.Errorf("%s: %v, but should survive: %v", content, err, want)
		}
	}
}

func TestACommitThatWasReplacedBeforeTheFenceIsMadeAgain(t *testing.T) {
	f := newFixture(t, nil)
	p := f.prepare()
	var replaced bool
	f.faulty.Before(storetest.Every, storetest.List, "", func(storetest.Call) error {
		if !replaced && os.Remove(filepath.Join(f.dir, "metadata", "v4.metadata.json")) == nil {
			replaced = true
			f.append("c")
		}
		return nil
	})
	f.check(f.commit(p))
	f.expect(4)
}
