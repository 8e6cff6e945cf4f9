// Package icebergexport keeps the Iceberg metadata of a Paimon table with metadata.iceberg.storage.
//
// After Paimon snapshot N, its writer publishes vN.metadata.json, in which the Iceberg snapshot N lists the same
// data files. The next writer extends vN. If that is missing, Java starts afresh, with a new table UUID and no history.
//
// So a commit makes a Draft first, which has written everything but vN. Sync makes up for a version that nobody wrote.
// The package only continues an export. It never starts one: see history.Location.
package icebergexport

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// Export is the Iceberg side of a table, for the time of one commit. It is not safe for concurrent use.
type Export struct {
	branch *meta.Branch
	schema *tableschema.Schema
	settings
	// dir is the folder of the Iceberg metadata.
	dir string
	// metastore is nil unless the storage is hive-catalog.
	metastore *metastore
	patience  patience

	// These spare a further attempt of the commit some reading.
	delta *fileDiff
	tags  tagCache
}

// settings are the table's options that concern the export.
type settings struct {
	formatVersion int
	// withVectors says that Iceberg readers get the deletion vectors.
	withVectors bool
	topLevel    int32
	// inCatalog says that the metadata lies below WAREHOUSE/iceberg, and not in the table's folder.
	inCatalog bool

	manifestSize    int64
	legacyListNames bool

	deletesVersions  bool
	previousVersions int64
	leastSnapshots   int64
	mostSnapshots    int64
	snapshotAge      time.Duration
}

// maxManifestSize bounds the manifest that is being written, which is held in memory.
const maxManifestSize = 64 << 20

func readSettings(options tableschema.Options) (settings, error) {
	numbers := options.Numbers()
	retention, err := meta.ReadRetention(options, options, table.Retention{})
	s := settings{
		formatVersion:    numbers.Int(meta.IcebergVersionOption, 2),
		topLevel:         int32(numbers.Int("num-levels", numbers.Int("num-sorted-run.compaction-trigger", 5)+1) - 1),
		inCatalog:        meta.IcebergStorageLocation(options) == "catalog-location",
		manifestSize:     min(numbers.Size("manifest.target-file-size", 8<<20), maxManifestSize),
		legacyListNames:  options.Bool("metadata.iceberg.manifest-legacy-version", false),
		deletesVersions:  options.Bool("metadata.iceberg.delete-after-commit.enabled", true),
		previousVersions: int64(max(0, numbers.Int("metadata.iceberg.previous-versions-max", 0))),
		leastSnapshots:   int64(retention.Snapshots.Least()),
		mostSnapshots:    int64(retention.Snapshots.Most),
		snapshotAge:      retention.Snapshots.Age,
	}
	// Only Paimon's 64-bit vectors have Iceberg's encoding.
	s.withVectors = s.formatVersion >= 3 &&
		options.Bool("deletion-vectors.enabled", false) && options.Bool("deletion-vectors.bitmap64", false)
	if err := errors.Join(err, numbers.Err()); err != nil {
		return s, fault.Unsupportedf("%w", err)
	}
	return s, nil
}

// Open reads nothing. It returns nil if the branch is not exported, which only main can be.
func Open(b *meta.Branch, current *tableschema.Schema) (_ *Export, err error) {
	storage := meta.IcebergStorage(current.Options)
	if storage == "" || b.Name() != "" {
		return nil, nil
	}
	if err := meta.RefuseIcebergExport(current.Options); err != nil {
		return nil, err
	}
	e := &Export{branch: b, schema: current}
	if e.settings, err = readSettings(current.Options); err != nil {
		return nil, err
	}
	if e.exportsOneRun() && e.topLevel < 1 {
		return nil, fault.Unsupportedf("the table has only level 0, whose files overlap, " +
			"so Iceberg readers would see keys twice; set num-levels to 2 or more")
	}
	if e.inCatalog && !strings.HasSuffix(store.Parent(b.Location()), meta.DatabaseSuffix) {
		return nil, fault.Unsupportedf("the table keeps its Iceberg metadata in its warehouse, but %s is in no folder "+
			"named DATABASE.db; set metadata.iceberg.storage-location=table-location", b.Location())
	}
	e.dir = e.dirOf(b.Location())
	if storage == "hive-catalog" {
		if e.metastore, err = openMetastore(b, current.Options); err != nil {
			return nil, err
		}
	}
	return e, nil
}

// Close may be called on nil.
func (e *Export) Close() {
	if e != nil && e.metastore != nil {
		_ = e.metastore.client.Close() // It has only idle connections.
	}
}

// IsFor reports whether the export was opened with the given schema.
func (e *Export) IsFor(current *tableschema.Schema) bool {
	return e != nil && e.schema.ID == current.ID
}

// dirOf returns the metadata folder that goes with one spelling of the table's location.
func (e *Export) dirOf(location string) string {
	if !e.inCatalog {
		return store.Join(location, "metadata")
	}
	database := store.Parent(location)
	name := strings.TrimSuffix(path.Base(database), meta.DatabaseSuffix)
	return store.Join(store.Parent(database), "iceberg", name, path.Base(location), "metadata")
}

func (e *Export) store() store.Store { return e.branch.Store() }

// inDir is where maintd finds a file that the metadata names. So nothing outside the folder is ever deleted.
func (e *Export) inDir(named string) string { return store.Join(e.dir, path.Base(named)) }

const (
	hintName      = "version-hint.text"
	versionSuffix = ".metadata.json"
)

func versionName(id int64) string { return "v" + strconv.FormatInt(id, 10) + versionSuffix }

func parseVersionName(name string) (int64, bool) {
	digits, hasPrefix := strings.CutPrefix(name, "v")
	digits, hasSuffix := strings.CutSuffix(digits, versionSuffix)
	id, isNumber := meta.ParseID(digits)
	return id, hasPrefix && hasSuffix && isNumber
}

// CheckWritable refuses a table whose export a commit could not continue. A job calls it before its work.
func CheckWritable(ctx context.Context, b *meta.Branch, current *tableschema.Schema) error {
	e, err := Open(b, current)
	if e == nil {
		return err
	}
	defer e.Close()
	newest, err := meta.RetryIfExpired(ctx, func() (*history, error) { return e.readNewest(ctx) })
	if newest == nil {
		return err
	}
	if e.metastore != nil {
		if _, err := e.metastore.isAt(ctx, e.dir, newest.version); err != nil {
			return err
		}
	}
	return e.updateSchemas(ctx, newest, false)
}

// checkContinues refuses metadata that is not this table's to extend.
func (e *Export) checkContinues(h *history) error {
	if store.Canonical(h.Location) != store.Canonical(e.branch.Location()) {
		return fault.Unsupportedf("the Iceberg metadata in %s describes the table at %s, not the one at %s; "+
			"if the table was moved or copied, remove that folder, and otherwise give maintd the writers' location",
			e.dir, h.Location, e.branch.Location())
	}
	if h.FormatVersion > e.formatVersion {
		return fault.Unsupportedf("the Iceberg metadata in %s has format version %d, which cannot be lowered; "+
			"set %s=%[2]d", e.dir, h.FormatVersion, meta.IcebergVersionOption)
	}
	return nil
}

func (e *Export) explain(err error) error {
	if err == nil || errors.Is(err, meta.ErrLostRace) {
		return err
	}
	return fmt.Errorf("publishing to Iceberg readers: %w", err)
}
