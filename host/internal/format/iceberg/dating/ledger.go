package dating

import (
	"bytes"
	"encoding/gob"
	"slices"

	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/format/iceberg/scan"
)

const (
	ledgerVersion = 1
	// maxRemoved limits the removed deletes that a ledger keeps. The earliest to go are forgotten first.
	maxRemoved = 100_000
)

// ledger is the dates of one snapshot's deletes, as they are stored.
type ledger struct {
	Version   int
	TableUUID string
	// These describe the snapshot. TimeMs is zero if there is no ledger.
	SnapshotID, Sequence, TimeMs int64
	Manifests                    map[string][]entry // by location
	// Removed are the deletes that a rollback could still bring back.
	Removed []removed
}

type removed struct {
	Entry entry
	// By is the sequence number of a snapshot that no longer had it.
	By int64
}

// decodeLedger returns an empty ledger for one that is of no use.
func decodeLedger(saved []byte, tableUUID string) *ledger {
	var l ledger
	if gob.NewDecoder(bytes.NewReader(saved)).Decode(&l) != nil || l.Version != ledgerVersion || l.TableUUID != tableUUID {
		return &ledger{}
	}
	return &l
}

// LedgerIn finds what Save returned in a saved tally, which keeps it in a field of this name.
func LedgerIn(savedTally []byte) []byte {
	var tally struct{ DeleteDates []byte }
	if gob.NewDecoder(bytes.NewReader(savedTally)).Decode(&tally) != nil {
		return nil
	}
	return tally.DeleteDates
}

// IsSaved reports whether the ledger that the Dater began with has all the live deletes.
func (d *Dater) IsSaved() bool {
	if d.saved.TimeMs == 0 {
		return d.scan.Snapshot == nil
	}
	var live int
	for _, f := range d.scan.List.Files {
		if !scan.HasLiveDeletes(f) {
			continue
		}
		if _, isKnown := d.saved.Manifests[f.Location]; !isKnown {
			return false
		}
		live++
	}
	return live == len(d.saved.Manifests)
}

// Save returns the ledger of the scanned snapshot, after Run.
func (d *Dater) Save() ([]byte, error) {
	head := d.scan.Snapshot
	if head == nil {
		return nil, nil
	}
	next := ledger{
		Version: ledgerVersion, TableUUID: d.scan.Metadata.UUID, Manifests: map[string][]entry{},
		SnapshotID: head.ID, Sequence: head.SequenceNumber, TimeMs: head.TimestampMs,
	}
	for _, f := range d.scan.List.Files {
		if !scan.HasLiveDeletes(f) {
			continue
		}
		entries := slices.Clone(d.manifests[f.Location])
		for i := range entries {
			entries[i].Date = d.dates[entries[i].ID]
		}
		next.Manifests[f.Location] = entries
	}
	next.Removed = d.saved.removedIn(&next, d.scan.Metadata)
	var encoded bytes.Buffer
	err := gob.NewEncoder(&encoded).Encode(next)
	return encoded.Bytes(), err
}

func (l *ledger) entries() (all []entry) {
	for _, entries := range l.Manifests {
		all = append(all, entries...)
	}
	return all
}

// removedIn returns the Removed of the next ledger. One entry does for a partition's shared deletes,
// and none is needed where a live delete has taken the date over.
func (l *ledger) removedIn(next *ledger, metadata *meta.Table) []removed {
	oldestRetained := next.Sequence
	for _, snapshot := range metadata.Snapshots {
		oldestRetained = min(oldestRetained, snapshot.SequenceNumber)
	}
	live, isLive := newSources(), map[uint64]bool{}
	for _, e := range next.entries() {
		live.add(e, e.Date)
		isLive[e.ID] = true
	}
	type place struct{ dataFile, partition uint64 }
	oldest := map[place]entry{}
	for _, e := range l.entries() {
		heir := live.byDataFile[e.DataFile]
		if isLive[e.ID] || heir.Ms != 0 && heir.Ms <= e.Date.Ms {
			continue
		}
		at := place{e.DataFile, e.Partition}
		if other, isTaken := oldest[at]; !isTaken || e.Date.Ms < other.Date.Ms {
			oldest[at] = e
		}
	}
	kept := slices.Clone(l.Removed)
	for _, e := range oldest {
		kept = append(kept, removed{e, max(l.Sequence+1, next.Sequence)})
	}
	kept = slices.DeleteFunc(kept, func(r removed) bool { return r.By <= oldestRetained })
	return kept[max(0, len(kept)-maxRemoved):]
}

// gap bounds the dates of deletes whose commits the ledger has not seen, and which cannot be replayed.
type gap struct {
	ledger *ledger
	// gone has the ledger's deletes that are no longer live. A vector may also have taken in position
	// delete files that stay, and a file of ours any delete.
	gone, positionFiles, all *sources
	// firstShared has, by partition, the lowest sequence number of the shared deletes that are gone.
	firstShared map[uint64]int64
}

func (l *ledger) newGap(live []entry) *gap {
	g, isLive := &gap{l, newSources(), newSources(), newSources(), map[uint64]int64{}}, map[uint64]bool{}
	for _, e := range live {
		isLive[e.ID] = true
	}
	for _, e := range l.entries() {
		g.all.add(e, e.Date)
		if !isLive[e.ID] {
			g.addGone(e)
		} else if e.isPositionFile() {
			g.positionFiles.add(e, e.Date)
		}
	}
	for _, r := range l.Removed {
		g.addGone(r.Entry)
	}
	return g
}

func (g *gap) addGone(e entry) {
	g.gone.add(e, e.Date)
	if e.DataFile != 0 || e.IsGlobal {
		return
	}
	if first, isKnown := g.firstShared[e.Partition]; !isKnown || e.Sequence < first {
		g.firstShared[e.Partition] = e.Sequence
	}
}

// remembers reports whether a delete that is gone is at least as old as one that a rollback has brought back.
// A rollback to a tag can bring back a shared delete from before all that the ledger has seen.
func (g *gap) remembers(e entry) bool {
	if e.DataFile != 0 {
		return g.gone.byDataFile[e.DataFile].Ms != 0
	}
	first, isKnown := g.firstShared[e.Partition]
	return isKnown && first <= e.Sequence
}

// boundOn returns zero if the ledger says nothing of a delete.
func (g *gap) boundOn(e entry) scan.Date {
	isNewer := g.ledger.TimeMs != 0 && e.Sequence > g.ledger.Sequence
	bound := scan.Date{Ms: g.ledger.TimeMs}
	switch {
	case isNewer && e.IsEquality:
	case isNewer, g.remembers(e):
		// Unless it is newer, a rollback has brought it back.
		bound = scan.Earlier(bound, g.gone.of(e))
	default:
		return scan.Date{}
	}
	if e.IsOurs {
		bound = scan.Earlier(bound, g.all.of(e))
	} else if e.IsVector {
		bound = scan.Earlier(bound, g.positionFiles.of(e))
	}
	bound.IsBound = true
	return bound
}
