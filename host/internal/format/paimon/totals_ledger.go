package paimon

import (
	"container/list"
	"encoding/binary"
	"sync"

	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/table"
)

// maxLedgerEntries holds the cache of a catalog to 32 MiB, however many tables it has.
const maxLedgerEntries = 4 << 20

// manifestSum is what one manifest adds to a table, less what it deletes.
type manifestSum struct {
	table.Amount
	// added and deleted have a hash of each entry's identity and size.
	added, deleted []uint64
}

func signedAmount(entry *manifest.Entry) table.Amount {
	if entry.Kind == manifest.Delete {
		return table.Amount{Files: -1, Bytes: -entry.File.Size}
	}
	return table.Amount{Files: 1, Bytes: entry.File.Size}
}

func (s *manifestSum) count(entry *manifest.Entry) {
	identity := entry.Identity()
	hash := binary.LittleEndian.Uint64(identity[:]) + uint64(entry.File.Size)
	s.Amount = s.Plus(signedAmount(entry))
	if entry.Kind == manifest.Add {
		s.added = append(s.added, hash)
	} else {
		s.deleted = append(s.deleted, hash)
	}
}

// ledger remembers the sums of the manifests that were last read or written. It lets
// a commit on a parent without totals know them for free: a job has read all of its
// parent's manifests, in its scan or its conflict check. A manifest never changes and
// its name is never reused, so nothing goes stale.
type ledger struct {
	mu         sync.Mutex
	room       int
	byLocation map[string]*list.Element
	byAge      list.List // of ledgerLine, oldest first
}

type ledgerLine struct {
	location string
	sum      *manifestSum
}

func (l ledgerLine) weight() int {
	const overhead = 48
	return overhead + cap(l.sum.added) + cap(l.sum.deleted)
}

func newLedger(entries int) *ledger {
	return &ledger{room: entries, byLocation: map[string]*list.Element{}}
}

func (l *ledger) remember(location string, sum *manifestSum) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if known := l.byLocation[location]; known != nil {
		l.byAge.MoveToBack(known)
		return
	}
	line := ledgerLine{location, sum}
	l.byLocation[location] = l.byAge.PushBack(line)
	for l.room -= line.weight(); l.room < 0; {
		oldest := l.byAge.Remove(l.byAge.Front()).(ledgerLine)
		delete(l.byLocation, oldest.location)
		l.room += oldest.weight()
	}
}

func (l *ledger) recall(location string) *manifestSum {
	l.mu.Lock()
	defer l.mu.Unlock()
	if known := l.byLocation[location]; known != nil {
		return known.Value.(ledgerLine).sum
	}
	return nil
}

// rememberedTotals returns a manifest set's totals if the cache has them exactly.
func (t *paimonTable) rememberedTotals(manifests []manifest.Meta) (totals table.Amount, known bool) {
	sums := make([]*manifestSum, len(manifests))
	for i, meta := range manifests {
		if sums[i] = t.totalsCache.recall(t.manifestLocation(meta.Name)); sums[i] == nil {
			return totals, false
		}
		totals = totals.Plus(sums[i].Amount)
	}
	return totals, deletesPairOff(sums)
}

// deletesPairOff reports whether each DELETE cancels exactly one ADD. Only then
// is the signed sum what a scan finds.
func deletesPairOff(sums []*manifestSum) bool {
	matched := map[uint64]bool{}
	for _, sum := range sums {
		for _, hash := range sum.deleted {
			if _, repeated := matched[hash]; repeated {
				return false
			}
			matched[hash] = false
		}
	}
	unmatched := len(matched)
	for _, sum := range sums {
		for _, hash := range sum.added {
			if before, isDeleted := matched[hash]; before {
				return false
			} else if isDeleted {
				matched[hash] = true
				unmatched--
			}
		}
	}
	return unmatched == 0
}
