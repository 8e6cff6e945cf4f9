// Package dating tells when the oldest delete in each delete file or vector was made.
//
// A file's own commit is that time only if it took in no earlier file. So a date comes from the first of:
// the ledger, which remembers it; the file's name, if maintd wrote it; a replay of the retained commits
// that merged deletes; and the summaries of snapshots, which give at least a bound.
package dating

import (
	"context"
	"maps"
	"slices"
	"sync"

	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/table"
)

// Dater dates the deletes of one scanned snapshot.
type Dater struct {
	scan    *scan.Scan
	saved   *ledger
	history *history
	gap     *gap

	mutex sync.Mutex
	// manifests has the entries of the delete manifests that are known, by location.
	manifests map[string][]entry
	// dates has every delete that has been dated, by its entry's ID.
	dates map[uint64]scan.Date
}

// New takes a scan that has its manifest list, and what Save has returned, if anything.
func New(s *scan.Scan, saved []byte) *Dater {
	d := &Dater{
		scan: s, saved: decodeLedger(saved, s.Metadata.UUID), history: newHistory(s),
		manifests: map[string][]entry{}, dates: map[uint64]scan.Date{},
	}
	for location, entries := range d.saved.Manifests {
		d.manifests[location] = entries
		for _, e := range entries {
			d.dates[e.ID] = e.Date
		}
	}
	return d
}

// Take spares the Dater from reading a manifest again. It is safe for concurrent use.
func (d *Dater) Take(m *manifest.Manifest) error {
	if !m.File.HasDeletes {
		return nil
	}
	var entries []entry
	err := m.EachLive(func(e *manifest.Entry) error {
		entries = append(entries, newEntry(scan.IdentifyDelete(m, e)))
		return nil
	})
	if err != nil {
		return err
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.manifests[m.File.Location] = entries
	return nil
}

// TakeScanned is Take for all the manifests of a scan that has read them.
func (d *Dater) TakeScanned() {
	scanned := map[string][]entry{}
	for _, file := range d.scan.Deletes.All {
		scanned[file.Manifest.Location] = append(scanned[file.Manifest.Location], newEntry(file))
	}
	maps.Copy(d.manifests, scanned)
}

// Run dates every live delete. It makes no request for one that the ledger has, or that merged no other.
func (d *Dater) Run(ctx context.Context) error {
	if err := d.read(ctx, d.scan.List.Files); err != nil {
		return err
	}
	undated := d.undatedIn(d.scan.List.Files)
	if len(undated) == 0 {
		return nil
	}
	live := d.entriesIn(d.scan.List.Files)
	d.gap = d.saved.newGap(live)
	d.history.start(d.saved, len(live))
	if slices.ContainsFunc(undated, d.needsReplay) {
		if err := d.replay(ctx); err != nil {
			return err
		}
	}
	for _, e := range undated {
		date, err := d.dateOf(ctx, e)
		if err != nil {
			return err
		}
		d.dates[e.ID] = date
	}
	return nil
}

// read fetches those of a list's delete manifests that are not known yet.
func (d *Dater) read(ctx context.Context, manifests []*manifest.File) error {
	unread := slices.DeleteFunc(slices.Clone(manifests), func(f *manifest.File) bool {
		_, isKnown := d.manifests[f.Location]
		return isKnown || !scan.HasLiveDeletes(f)
	})
	return scan.EachManifest(ctx, d.scan.Reader, d.scan.Layout, unread, nil, func(_ int, m *manifest.Manifest) error { return d.Take(m) })
}

// entriesIn returns the live deletes of manifests that have been read.
func (d *Dater) entriesIn(manifests []*manifest.File) (entries []entry) {
	for _, f := range manifests {
		if scan.HasLiveDeletes(f) {
			entries = append(entries, d.manifests[f.Location]...)
		}
	}
	return entries
}

func (d *Dater) undatedIn(manifests []*manifest.File) []entry {
	return slices.DeleteFunc(d.entriesIn(manifests), func(e entry) bool { return d.dates[e.ID].Ms != 0 })
}

// dateOf takes all that is known of a delete without a replay.
func (d *Dater) dateOf(ctx context.Context, e entry) (scan.Date, error) {
	if date := d.dates[e.ID]; date.Ms != 0 {
		return date, nil
	}
	if e.NamedMs != 0 {
		return scan.Date{Ms: e.NamedMs}, nil
	}
	if err := d.history.recover(ctx, min(e.Sequence, e.Added)); err != nil {
		return scan.Date{}, err
	}
	date, remembered := d.history.dateOf(e), d.gap.boundOn(e)
	switch {
	case !date.IsBound:
		return date, nil
	case remembered.Ms != 0:
		return scan.Date{Ms: max(date.Ms, remembered.Ms), IsBound: true}, nil
	case date != scan.UnknownDate:
		return date, nil
	}
	err := d.history.recover(ctx, 0) // It may reach a time without deletes.
	return d.history.dateOf(e), err
}

// Of returns the date of one of the scan's deletes, after Run.
func (d *Dater) Of(file *scan.DeleteFile) scan.Date { return d.dates[idOf(file)] }

// SetOldest gives each partition of a tally the oldest date of its delete files, after Run.
func (d *Dater) SetOldest(partitions []table.PartitionTally) {
	oldest := map[uint64]scan.Date{}
	for _, e := range d.entriesIn(d.scan.List.Files) {
		oldest[e.Partition] = scan.Earlier(oldest[e.Partition], d.dates[e.ID])
	}
	for i := range partitions {
		if p := &partitions[i]; p.DeleteFiles > 0 {
			p.OldestDelete = oldest[partitionHash(p.Partition)].Time()
		}
	}
}
