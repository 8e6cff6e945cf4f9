package formattable

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

const (
	loadsDirectory    = "_maintd_load"
	loadRecordVersion = 1
	maxLoadRecordSize = 256 << 20
)

// The files of load N are N.json, these two marks, and its staged copies.
const (
	recordSuffix    = "json"
	publishedSuffix = "published"
	doneSuffix      = "done"
)

var (
	unsafeInName  = regexp.MustCompile(`[^A-Za-z0-9._-]`)
	loadIDPattern = regexp.MustCompile(`^[a-z0-9]+$`)
)

// loadRecord is one load. It never changes once it is written.
type loadRecord struct {
	Version   int                   `json:"version"`
	Number    int                   `json:"number"`
	ID        string                `json:"id"`
	Overwrite bool                  `json:"overwrite"`
	Prefixes  []table.PartitionSpec `json:"prefixes"`
	Files     []loadFile            `json:"files"`
	// Earlier are the files of earlier loads that are still in the source.
	Earlier []loadFile `json:"earlier"`

	published, done bool
}

// sourceFile is one version of a file, by its path within the source.
type sourceFile struct {
	Source     string `json:"source"`
	Size       int64  `json:"size"`
	ModifiedNs int64  `json:"modified_ns"`
}

// loadKey is equal for the same file in the same partition.
type loadKey struct {
	sourceFile
	Partition string `json:"partition"`
}

type loadFile struct {
	loadKey
	Spec table.PartitionSpec `json:"spec"`
	Rows int64               `json:"rows"`
}

func (l *loader) newRecord(number int) *loadRecord {
	return &loadRecord{Version: loadRecordVersion, Number: number, ID: strings.ToLower(rand.Text()), Overwrite: l.Overwrite, Prefixes: l.Prefixes}
}

// name is that of the i-th file in the table. It keeps the end of the source's,
// from which readers tell the compression.
func (r *loadRecord) name(i int) string {
	const kept = 64
	base := unsafeInName.ReplaceAllString(path.Base(r.Files[i].Source), "_")
	return fmt.Sprintf("load-%s-%d-%s", r.ID, i, base[max(0, len(base)-kept):])
}

// loadFolder holds the loads from one source into one table, numbered from 1.
type loadFolder struct {
	store    store.Store
	location string
}

func (t *Table) loadFolder(source string) loadFolder {
	sum := sha256.Sum256([]byte(store.Canonical(source)))
	return loadFolder{t.Store, store.Join(t.Location, loadsDirectory, fmt.Sprintf("%x", sum[:16]))}
}

func (f loadFolder) file(number int, suffix string) string {
	return store.Join(f.location, strconv.Itoa(number)+"."+suffix)
}

func (f loadFolder) staged(r *loadRecord, i int) string {
	return f.file(r.Number, fmt.Sprintf("staged-%s-%d", r.ID, i))
}

// list returns the suffixes of each load's files, and the last load with a record.
func (f loadFolder) list(ctx context.Context) (suffixes map[int]map[string]bool, last int, err error) {
	entries, err := f.store.List(ctx, f.location)
	suffixes = map[int]map[string]bool{}
	for _, entry := range entries {
		digits, suffix, _ := strings.Cut(entry.Name, ".")
		number, notOurs := strconv.Atoi(digits)
		if notOurs != nil {
			continue
		} else if suffixes[number] == nil {
			suffixes[number] = map[string]bool{}
		}
		suffixes[number][suffix] = true
		if suffix == recordSuffix {
			last = max(last, number)
		}
	}
	return suffixes, last, err
}

// latest returns the last load, or one with the number 0.
func (f loadFolder) latest(ctx context.Context) (*loadRecord, error) {
	suffixes, last, err := f.list(ctx)
	r := &loadRecord{published: suffixes[last][publishedSuffix], done: suffixes[last][doneSuffix]}
	if err != nil || last == 0 {
		return r, err
	}
	location := f.file(last, recordSuffix)
	data, err := f.store.Read(ctx, location, maxLoadRecordSize)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(data, r)
	if r.Version > loadRecordVersion {
		return nil, fault.Unsupportedf("%s has version %d; use the newer maintd that wrote it", location, r.Version)
	} else if err != nil || r.Number != last || !loadIDPattern.MatchString(r.ID) || len(r.Files) == 0 {
		return nil, fmt.Errorf("the load record %s is damaged; see which load-* files the table has, and then remove the record's folder", location)
	}
	return r, nil
}

// begin commits to a load whose files are staged.
func (f loadFolder) begin(ctx context.Context, r *loadRecord) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	} else if len(data) > maxLoadRecordSize {
		return fault.Usagef("the load's record would pass the limit of %d MiB; load the files in parts", maxLoadRecordSize>>20)
	}
	last := r.Number
	if err = f.store.WriteIfAbsent(ctx, f.file(r.Number, recordSuffix), data); err == nil {
		// The number may have been free only because a later load has tidied up.
		_, last, err = f.list(ctx)
	}
	if errors.Is(err, store.ErrExists) || err == nil && last != r.Number {
		return fault.Conflictf("another load from the same folder came first; run this one again")
	} else if err != nil {
		return fmt.Errorf("no file is published yet; run the same command again: %w", err)
	}
	return nil
}

// tidy removes, of the loads up to one that is done, all but its record and marks.
func (l *loader) tidy(ctx context.Context, r *loadRecord) {
	suffixes, _, err := l.folder.list(ctx)
	var stale []string
	for number := range suffixes {
		for suffix := range suffixes[number] {
			if number < r.Number || number == r.Number && strings.HasPrefix(suffix, "staged-") {
				stale = append(stale, l.folder.file(number, suffix))
			}
		}
	}
	if err = errors.Join(err, l.remove(ctx, stale)); err != nil {
		l.result.Warnings = append(l.result.Warnings, fmt.Sprintf("hidden copies are left, which running this again removes: %v", err))
	}
}
