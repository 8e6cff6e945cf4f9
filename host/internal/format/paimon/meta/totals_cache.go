package meta

import (
	"container/list"
	"encoding/binary"
	"sync"

	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/table"
)

// MaxCachedEntries holds the cache of a catalog to 32 MiB, however many tables it has.
const MaxCachedEntries = 4 << 20

// ManifestSum is what one manifest adds to a table, less what it deletes.
type ManifestSum struct {
	table.Amount
	// added and deleted have a hash of each entry's identity and size.
	added, deleted []uint64
}

func (s *ManifestSum) Count(entry *manifest.Entry) {
	identity := entry.Identity()
	hash := binary.LittleEndian.Uint64(identity[:]) + uint64(entry.File.Size)
	s.Amount = s.Plus(SignedAmount(entry))
	if entry.Kind == manifest.Add {
		s.added = append(s.added, hash)
	} else {
		s.deleted = append(s.deleted, hash)
	}
}

// ManifestTotalsCache remembers the sums of the manifests that were last read or written. It lets
// a commit on a parent without totals know them for free: a job has read all of its
// parent's manifests, in its scan or its conflict check. A manifest never changes and
// its name is never reused, so nothing goes stale.
type ManifestTotalsCache struct {
	mu         sync.Mutex
	room       int
	byLocation map[string]*list.Element
	byAge      list.List // of cachedSum, oldest first
}

type cachedSum struct {
	location string
	sum      *ManifestSum
}

func (c cachedSum) weight() int {
	const overhead = 48
	return overhead + cap(c.sum.added) + cap(c.sum.deleted)
}

func NewManifestTotalsCache(entries int) *ManifestTotalsCache {
	return &ManifestTotalsCache{room: entries, byLocation: map[string]*list.Element{}}
}

func (c *ManifestTotalsCache) Put(location string, sum *ManifestSum) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.byLocation[location]; known != nil {
		c.byAge.MoveToBack(known)
		return
	}
	line := cachedSum{location, sum}
	c.byLocation[location] = c.byAge.PushBack(line)
	for c.room -= line.weight(); c.room < 0; {
		oldest := c.byAge.Remove(c.byAge.Front()).(cachedSum)
		delete(c.byLocation, oldest.location)
		c.room += oldest.weight()
	}
}

func (c *ManifestTotalsCache) get(location string) *ManifestSum {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.byLocation[location]; known != nil {
		return known.Value.(cachedSum).sum
	}
	return nil
}

// CachedTotals returns a manifest set's totals if the cache has them exactly.
func (t *Table) CachedTotals(manifests []manifest.Meta) (totals table.Amount, known bool) {
	sums := make([]*ManifestSum, len(manifests))
	for i, meta := range manifests {
		sums[i] = t.TotalsCache.get(t.ManifestLocation(meta.Name))
		if sums[i] == nil {
			return totals, false
		}
		totals = totals.Plus(sums[i].Amount)
	}
	return totals, deletesPairOff(sums)
}

// deletesPairOff reports whether each DELETE cancels exactly one ADD. Only then
// is the signed sum what a scan finds.
func deletesPairOff(sums []*ManifestSum) bool {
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
