// Package trash keeps what a clean-up removes, with a record of each run. In the
// table's folder, or in its data/ with dashes for the dots (see Placement):
//
//	_maintd-trash/_ID.json            the record, written first and deleted last
//	_maintd-trash/_ID.due-TIME        marks a finished run, so that one listing shows what is due
//	_maintd-trash/_ID/undo.json       what the format needs to bring snapshots back
//	_maintd-trash/_ID/N.json.gz       part N of the list of files
//	_maintd-trash/_ID/N/HASH          those files; each root has its own such folders
//	_maintd-trash/_ID/discarded/HASH  the files that the commit removed
//
// Files come back as copies, and leave the trash only by a purge. So however two runs
// interleave, a file has at least one of its two names.
package trash

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/parallel"
	"maintd/host/internal/job/reach"
	"maintd/host/internal/store"
	"maintd/host/internal/store/cache"
	"maintd/host/internal/table"
)

const (
	recordVersion  = 1
	maxRecordBytes = 1 << 20
	maxUndoBytes   = 256 << 20
	timeLayout     = "20060102T150405Z"
	idPattern      = `\d{8}T\d{6}Z-[a-z2-7]{8}`
)

var (
	isID      = regexp.MustCompile(`^` + idPattern + `$`).MatchString
	entryName = regexp.MustCompile(`^_(` + idPattern + `)[.-](?:json|due-(\d{8}T\d{6}Z))$`)
)

// ErrDamaged is the cause when a record cannot be used. Its run is then left alone.
var ErrDamaged = errors.New("the record is damaged, or from a later maintd")

// Record describes a run.
type Record struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	Job     string `json:"job"`
	Table   string `json:"table"`
	TableID string `json:"table_id,omitempty"`
	// Roots are those that the list's files are relative to. The first always stands for
	// the folder in which the record is found.
	Roots []string `json:"roots"`
	Parts int      `json:"parts"`
	// NoTrash is set if the run deletes at once.
	NoTrash bool  `json:"no_trash,omitempty"`
	GraceMs int64 `json:"grace_ms"`

	Started    time.Time `json:"started"`
	Finished   time.Time `json:"finished,omitzero"`
	Restored   time.Time `json:"restored,omitzero"`
	PurgeAfter time.Time `json:"purge_after,omitzero"`
	Purging    bool      `json:"purging,omitempty"`

	// Snapshots is table.Unknown until the commit returns; the others until the run ends.
	Snapshots int64 `json:"snapshots"`
	Files     int64 `json:"files"`
	Bytes     int64 `json:"bytes"`
}

// Trash is one table's.
type Trash struct {
	files       store.Store
	roots       *reach.Roots
	parallelism int
}

// Open touches nothing.
func Open(files store.Store, roots *reach.Roots, parallelism int) *Trash {
	return &Trash{files, roots, parallelism}
}

func (t *Trash) home() string { return t.roots.All[0].Location }

// Entry is what a listing shows of a run.
type Entry struct {
	ID string
	// Due is when to look at a finished run's record for purging; zero for other runs.
	Due time.Time

	placement Placement
}

// Entries lists the runs, without reading a record.
func (t *Trash) Entries(ctx context.Context) (entries []Entry, _ error) {
	for _, placement := range placements {
		children, err := t.files.List(ctx, placement.folder(t.home()))
		if err != nil {
			return nil, err
		}
		cache.Listed(ctx, placement.folder(t.home()), children)
		entries = append(entries, entriesAmong(children, placement)...)
	}
	return entries, nil
}

func entriesAmong(listed []store.Entry, placement Placement) (entries []Entry) {
	due := map[string]time.Time{}
	// By name, a run's markers come before its record, and the latest last.
	for _, child := range listed {
		switch match := entryName.FindStringSubmatch(child.Name); {
		case match == nil || child.IsDir:
		case match[2] == "":
			entries = append(entries, Entry{match[1], due[match[1]], placement})
		default:
			due[match[1]], _ = time.Parse(timeLayout, match[2])
		}
	}
	return entries
}

// Load reads a record. It fails with store.ErrNotFound if there is none.
func (t *Trash) Load(ctx context.Context, id string) (run *Run, err error) {
	if !isID(id) {
		return nil, fault.Usagef("%.100q is not the id of a run; `maintd restore TABLE --list` shows them", id)
	}
	for _, placement := range placements {
		run, err = t.load(ctx, placement, id)
		if !errors.Is(err, store.ErrNotFound) {
			break
		}
	}
	return run, err
}

func (t *Trash) load(ctx context.Context, placement Placement, id string) (*Run, error) {
	location := placement.record(t.home(), id)
	data, err := t.files.Read(ctx, location, maxRecordBytes)
	if errors.Is(err, store.ErrDenied) && t.isUnlisted(ctx, location) {
		// Storage that takes no writes to a folder may deny reads there too.
		return nil, fmt.Errorf("%s: %w", location, store.ErrNotFound)
	} else if err != nil {
		return nil, err
	}
	return t.parse(placement, id, data)
}

// loadListed is Load for a run that was just listed. A daemon's expiries leave hundreds of
// records, so it goes through the cache.
func (t *Trash) loadListed(ctx context.Context, entry Entry) (*Run, error) {
	location := entry.placement.record(t.home(), entry.ID)
	data, err := cache.Read(ctx, t.files, location, maxRecordBytes)
	if err != nil {
		return nil, err
	}
	run, err := t.parse(entry.placement, entry.ID, data)
	if err != nil {
		cache.Reject(ctx, location)
	}
	return run, err
}

func (t *Trash) parse(placement Placement, id string, data []byte) (*Run, error) {
	r := &Run{trash: t, placement: placement}
	if json.Unmarshal(data, &r.Record) != nil || r.Version != recordVersion || r.ID != id ||
		len(r.Roots) == 0 || r.Parts < 0 || r.Parts > maxParts || r.GraceMs < 0 || r.Finished.IsZero() != r.PurgeAfter.IsZero() {
		return nil, fmt.Errorf("%s: %w", placement.record(t.home(), id), ErrDamaged)
	}
	r.findRoots()
	return r, nil
}

// isUnlisted reports whether a listing of its folder shows that there is no such file.
func (t *Trash) isUnlisted(ctx context.Context, location string) bool {
	entries, err := t.files.List(ctx, store.Parent(location))
	return err == nil && !slices.ContainsFunc(entries, func(entry store.Entry) bool { return entry.Name == path.Base(location) })
}

// Runs reads every record, oldest first, and names the runs whose records are damaged.
func (t *Trash) Runs(ctx context.Context) (runs []*Run, damaged []string, _ error) {
	entries, err := t.Entries(ctx)
	if err != nil {
		return nil, nil, err
	}
	var mu sync.Mutex
	err = parallel.Each(ctx, t.parallelism, entries, func(ctx context.Context, entry Entry) error {
		run, err := t.loadListed(ctx, entry)
		mu.Lock()
		defer mu.Unlock()
		switch {
		case err == nil:
			runs = append(runs, run)
		case errors.Is(err, ErrDamaged):
			damaged = append(damaged, entry.ID)
		case !errors.Is(err, store.ErrNotFound):
			return err
		}
		return nil
	})
	slices.SortFunc(runs, func(a, b *Run) int { return a.Started.Compare(b.Started) })
	slices.Sort(damaged)
	return runs, damaged, err
}

// Plan is what a run is about to do.
type Plan struct {
	Job, Table string
	NoTrash    bool
	Placement  Placement
	Grace      time.Duration
	Files      *List
	Undo       json.RawMessage
}

// Begin stores a plan. Until it has returned, nothing may be removed.
func (t *Trash) Begin(ctx context.Context, plan Plan) (*Run, error) {
	for _, root := range t.roots.All {
		if err := t.files.CheckDeletes(ctx, root.Location); err != nil {
			return nil, err
		}
	}
	plan.Files.seal()
	if len(plan.Files.parts) > maxParts || len(plan.Undo) > maxUndoBytes {
		return nil, fmt.Errorf("the run is too large to record: the limits are %d files and %d bytes of undo data; remove less at a time", maxParts*partFiles, maxUndoBytes)
	}
	now := time.Now().UTC()
	r := &Run{trash: t, placement: plan.Placement, parts: plan.Files.parts, Record: Record{
		Version: recordVersion, ID: now.Format(timeLayout) + "-" + strings.ToLower(rand.Text()[:8]),
		Job: plan.Job, Table: plan.Table, TableID: t.roots.All[0].TableID, Parts: len(plan.Files.parts), NoTrash: plan.NoTrash, GraceMs: plan.Grace.Milliseconds(),
		Started: now, Snapshots: table.Unknown, Files: table.Unknown, Bytes: table.Unknown,
	}}
	for _, root := range t.roots.All {
		r.Roots = append(r.Roots, root.Location)
	}
	r.findRoots()
	if plan.Undo == nil {
		r.Snapshots = 0
	}
	if err := r.create(ctx); err != nil {
		return nil, err
	}
	for n, part := range r.parts {
		if err := r.write(ctx, r.partLocation(n), part); err != nil {
			return nil, err
		}
	}
	if plan.Undo != nil && !plan.NoTrash {
		if err := t.files.Write(ctx, r.undoLocation(), plan.Undo); err != nil {
			return nil, err
		}
	}
	return r, nil
}
