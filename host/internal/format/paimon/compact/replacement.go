package compact

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/paimon/commit"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/scan"
	"maintd/host/internal/table"
)

// replacement is the change that swaps some live files for others.
//
// It judges a base by its manifests and not by the snapshots that led to it, so
// rollbacks, reused ids and expired history need no care. A manifest never
// changes, so each is read once however many attempts there are.
type replacement struct {
	scan    *scan.Scan
	inputs  map[manifest.Identity]*scan.LiveFile
	outputs map[manifest.Identity]bool
	added   []manifest.Entry
	// totalBuckets has the partitions that are touched, by their binary row.
	totalBuckets map[string]int32
	// effects has, by name, every manifest that has been looked at.
	effects map[string]manifestEffect

	// ordered has the inputs as they were given, and groupOf which call gave each.
	ordered []*scan.LiveFile
	groupOf map[*scan.LiveFile]int
	groups  int
	// conflictsWith, if set, returns the inputs whose rows another writer's file also covers.
	conflictsWith func(*manifest.Entry) []*scan.LiveFile

	// indexes is the content of indexManifest, that of the base checked last.
	indexes       []manifest.IndexEntry
	indexManifest string
}

// conflictingFile is another writer's file that readers could not combine with the outputs of some
// inputs.
type conflictingFile struct {
	identity manifest.Identity
	inputs   []*scan.LiveFile
}

// manifestEffect is what a manifest's entries mean to a replacement.
type manifestEffect struct {
	inputsAdded, inputsDeleted []*scan.LiveFile
	// inputsMoved were given other row ids, which are no part of an identity.
	inputsMoved []*scan.LiveFile
	conflicting []conflictingFile
	addsOutput  bool
	// rescaled counts, by partition, the files added less those deleted that
	// have another number of buckets than the inputs.
	rescaled map[string]int
}

func newReplacement(s *scan.Scan) *replacement {
	r := &replacement{
		scan: s, inputs: map[manifest.Identity]*scan.LiveFile{}, outputs: map[manifest.Identity]bool{},
		totalBuckets: map[string]int32{}, effects: make(map[string]manifestEffect, len(s.Manifests)),
		groupOf: map[*scan.LiveFile]int{}, indexes: s.Indexes,
	}
	if s.Snapshot != nil {
		r.indexManifest = s.Snapshot.IndexManifest
	}
	for _, meta := range s.Manifests {
		r.effects[meta.Name] = manifestEffect{}
	}
	return r
}

// replace adds the next of the commit's groups.
func (r *replacement) replace(inputs []*table.File, outputs []manifest.Entry) error {
	for _, file := range inputs {
		input := scan.LiveFileOf(file)
		if r.inputs[input.Identity] != nil {
			return fmt.Errorf("%s is in two groups", file.Location)
		}
		r.inputs[input.Identity], r.groupOf[input], r.ordered = input, r.groups, append(r.ordered, input)
		r.totalBuckets[input.Bucket.Partition] = input.TotalBuckets
		source := r.scan.Manifests[input.Manifest].Name
		r.effects[source] = manifestEffect{inputsAdded: append(r.effects[source].inputsAdded, input)}
	}
	for i := range outputs {
		r.outputs[outputs[i].Identity()] = true
	}
	r.added, r.groups = append(r.added, outputs...), r.groups+1
	return nil
}

// groupConflict reports a conflict for only the groups of some inputs, so that the others can still
// commit.
func (r *replacement) groupConflict(inputs []*scan.LiveFile, conflict error) error {
	groups := make([]int, len(inputs))
	for i, input := range inputs {
		groups[i] = r.groupOf[input]
	}
	slices.Sort(groups)
	return &table.GroupConflict{Groups: slices.Compact(groups), Err: conflict}
}

func (r *replacement) Kind() string { return meta.KindCompact }

func (r *replacement) Check(ctx context.Context, base *commit.Base) error {
	if err := meta.FoldUnread(ctx, r.scan.Branch.ReadAndCacheEntries, base.Manifests, r.effects, r.note); err != nil {
		return err
	}
	if slices.ContainsFunc(base.Manifests, func(m manifest.Meta) bool { return r.effects[m.Name].addsOutput }) {
		return commit.ErrAlreadyApplied
	}
	if err := r.checkInputsLive(base); err != nil {
		return err
	}
	if err := r.checkSchema(ctx, base); err != nil {
		return err
	}
	// A delete can add a vector and change no manifest entry.
	if base.Snapshot.IndexManifest == r.indexManifest {
		return nil
	}
	indexes, err := r.scan.Branch.ReadIndexEntries(ctx, base.Snapshot)
	if err != nil {
		return err
	}
	if err := refuseIndexes(indexes, r.scan.Mode); err != nil {
		return err
	}
	r.indexes, r.indexManifest = indexes, base.Snapshot.IndexManifest
	return nil
}

func (r *replacement) note(effect *manifestEffect, entry *manifest.Entry) {
	total, touched := r.totalBuckets[string(entry.Partition)]
	if !touched {
		return
	}
	identity, isAdd := entry.Identity(), entry.Kind == manifest.Add
	switch input := r.inputs[identity]; {
	case input != nil && isAdd:
		effect.inputsAdded = append(effect.inputsAdded, input)
		if meta.OrUnknown(entry.File.FirstRowID) != meta.OrUnknown(input.FirstRowID) {
			effect.inputsMoved = append(effect.inputsMoved, input)
		}
	case input != nil:
		effect.inputsDeleted = append(effect.inputsDeleted, input)
	case r.outputs[identity]:
		effect.addsOutput = true
	case total > 0 && entry.TotalBuckets > 0 && entry.TotalBuckets != total:
		if effect.rescaled == nil {
			effect.rescaled = map[string]int{}
		}
		if isAdd {
			effect.rescaled[string(entry.Partition)]++
		} else {
			effect.rescaled[string(entry.Partition)]--
		}
	case isAdd && r.conflictsWith != nil:
		if inputs := r.conflictsWith(entry); len(inputs) > 0 {
			effect.conflicting = append(effect.conflicting, conflictingFile{identity, inputs})
		}
	}
}

func (r *replacement) checkInputsLive(base *commit.Base) error {
	var removed, moved []*scan.LiveFile
	live, entriesOf, rescaled := 0, make(map[*scan.LiveFile]int, len(r.inputs)), map[string]int{}
	for _, meta := range base.Manifests {
		effect := r.effects[meta.Name]
		removed, moved = append(removed, effect.inputsDeleted...), append(moved, effect.inputsMoved...)
		live += len(effect.inputsAdded)
		for _, input := range effect.inputsAdded {
			entriesOf[input]++
		}
		for partition, files := range effect.rescaled {
			rescaled[partition] += files
		}
	}
	if len(removed) > 0 {
		return r.groupConflict(removed,
			fault.Conflictf("another commit removed %s while it was being compacted; run the job again", removed[0].Location))
	}
	if miscounted := slices.DeleteFunc(slices.Clone(r.ordered), func(f *scan.LiveFile) bool { return entriesOf[f] == 1 }); len(miscounted) > 0 {
		return r.groupConflict(miscounted,
			fault.Conflictf("%d files were compacted, but after another commit or a rollback the table has %d entries for them; run the job again", len(r.inputs), live))
	}
	if len(moved) > 0 {
		return r.groupConflict(moved,
			fault.Conflictf("another commit reassigned the row ids of %s while it was being compacted; run the job again",
				moved[0].Location))
	}
	for _, files := range rescaled {
		if files > 0 {
			return fault.Conflictf("another commit changed the number of buckets in a partition while it was being compacted; run the job again")
		}
	}
	return nil
}

// checkSchema lets columns change meanwhile: the outputs name the schema that
// they were written under, so that schema must be unchanged.
func (r *replacement) checkSchema(ctx context.Context, base *commit.Base) error {
	planned, stored := r.scan.Schemas.Current, base.Schema
	if stored.ID > planned.ID {
		var err error
		if stored, err = r.scan.Branch.ReadSchema(ctx, planned.ID); err != nil {
			return err
		}
	}
	if !reflect.DeepEqual(stored, planned) || !reflect.DeepEqual(base.Schema.PartitionTypes(), planned.PartitionTypes()) {
		return fault.Conflictf("schema %d was rolled back or replaced while the table was being compacted; run the job again", planned.ID)
	}
	if err := refuseCompaction(base.Schema); err != nil {
		return err
	}
	if meta.ModeOf(base.Schema) != r.scan.Mode {
		return fault.Conflictf("deletion vectors, row tracking or data evolution were turned on or off while the table was being compacted; run the job again")
	}
	return r.checkCasts(r.ordered, base.Schema)
}

// Entries repeats each input's own record as a DELETE. Deletes come first, since
// Java's expiry spares a file only for an ADD that follows its DELETE.
func (r *replacement) Entries(ctx context.Context, base *commit.Base, emit func(*manifest.Entry) error) error {
	if err := r.eachInput(ctx, base, base.Deleter(emit)); err != nil {
		return err
	}
	return commit.EmitAll(r.added, emit)
}

// eachInput visits the entries that added the inputs.
func (r *replacement) eachInput(ctx context.Context, base *commit.Base, visit func(*manifest.Entry) error) error {
	sources := slices.DeleteFunc(slices.Clone(base.Manifests), func(m manifest.Meta) bool {
		return len(r.effects[m.Name].inputsAdded) == 0
	})
	addsInput := func(entry *manifest.Entry) bool {
		return entry.Kind == manifest.Add && r.inputs[entry.Identity()] != nil
	}
	return meta.EachSelected(ctx, r.scan.Branch.ReadAndCacheEntries, sources, addsInput, visit)
}
