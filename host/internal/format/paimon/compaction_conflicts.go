package paimon

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/parallel"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/table"
)

// replacement is the change that swaps some live files for others.
//
// It judges a base by its manifests and not by the snapshots that led to it, so
// rollbacks, reused ids and expired history need no care. A manifest never
// changes, so each is read once however many attempts there are.
type replacement struct {
	scan    *scan
	inputs  map[manifest.Identity]*liveFile
	outputs map[manifest.Identity]bool
	added   []manifest.Entry
	// totalBuckets has the partitions that are touched, by their binary row.
	totalBuckets map[string]int32
	// effects has, by name, every manifest that has been looked at.
	effects map[string]manifestEffect

	// ordered has the inputs as they were given, and groupOf which call gave each.
	ordered []*liveFile
	groupOf map[*liveFile]int
	groups  int
	// intrudes, if set, returns the inputs whose rows another file has a claim on.
	intrudes func(*manifest.Entry) []*liveFile

	// indexes is the content of indexManifest, that of the base checked last.
	indexes       []manifest.IndexEntry
	indexManifest string
}

// intruder is another writer's file that cannot stand beside some inputs' outputs.
type intruder struct {
	identity manifest.Identity
	inputs   []*liveFile
}

// manifestEffect is what a manifest's entries mean to a replacement.
type manifestEffect struct {
	inputsAdded, inputsDeleted []*liveFile
	// inputsMoved were given other row ids, which are no part of an identity.
	inputsMoved []*liveFile
	intruders   []intruder
	addsOutput  bool
	// rescaled counts, by partition, the files added less those deleted that
	// have another number of buckets than the inputs.
	rescaled map[string]int
}

func newReplacement(s *scan) *replacement {
	r := &replacement{
		scan: s, inputs: map[manifest.Identity]*liveFile{}, outputs: map[manifest.Identity]bool{},
		totalBuckets: map[string]int32{}, effects: make(map[string]manifestEffect, len(s.manifests)),
		groupOf: map[*liveFile]int{}, indexes: s.indexes,
	}
	if s.snapshot != nil {
		r.indexManifest = s.snapshot.IndexManifest
	}
	for _, meta := range s.manifests {
		r.effects[meta.Name] = manifestEffect{}
	}
	return r
}

// replace adds the next of the commit's groups.
func (r *replacement) replace(inputs []*table.File, outputs []manifest.Entry) error {
	for _, file := range inputs {
		input := liveFileOf(file)
		if r.inputs[input.identity] != nil {
			return fmt.Errorf("%s is in two groups", file.Location)
		}
		r.inputs[input.identity], r.groupOf[input], r.ordered = input, r.groups, append(r.ordered, input)
		r.totalBuckets[input.bucket.partition] = input.totalBuckets
		source := r.scan.manifests[input.manifest].Name
		r.effects[source] = manifestEffect{inputsAdded: append(r.effects[source].inputsAdded, input)}
	}
	for i := range outputs {
		r.outputs[outputs[i].Identity()] = true
	}
	r.added, r.groups = append(r.added, outputs...), r.groups+1
	return nil
}

// blame confines a conflict to the groups of some inputs.
func (r *replacement) blame(inputs []*liveFile, conflict error) error {
	groups := make([]int, len(inputs))
	for i, input := range inputs {
		groups[i] = r.groupOf[input]
	}
	slices.Sort(groups)
	return &table.GroupConflict{Groups: slices.Compact(groups), Err: conflict}
}

func (r *replacement) kind() string { return kindCompact }

func (r *replacement) check(ctx context.Context, base *base) error {
	if err := r.readNewManifests(ctx, base); err != nil {
		return err
	}
	if slices.ContainsFunc(base.manifests, func(m manifest.Meta) bool { return r.effects[m.Name].addsOutput }) {
		return errAlreadyApplied
	}
	if err := r.checkInputsLive(base); err != nil {
		return err
	}
	if err := r.checkSchema(ctx, base); err != nil {
		return err
	}
	// A delete can add a vector and change no manifest entry.
	if base.snapshot.IndexManifest == r.indexManifest {
		return nil
	}
	indexes, err := r.scan.branch.indexEntries(ctx, base.snapshot)
	if err != nil {
		return err
	}
	if err := refuseIndexes(indexes, r.scan.mode); err != nil {
		return err
	}
	r.indexes, r.indexManifest = indexes, base.snapshot.IndexManifest
	return nil
}

func (r *replacement) readNewManifests(ctx context.Context, base *base) error {
	var unread []manifest.Meta
	for _, meta := range base.manifests {
		if _, seen := r.effects[meta.Name]; !seen {
			unread = append(unread, meta)
		}
	}
	effects, err := parallel.Map(ctx, parallelReads, unread, func(ctx context.Context, m manifest.Meta) (effect manifestEffect, err error) {
		err = r.scan.branch.eachEntry(ctx, m, func(entry *manifest.Entry) error {
			r.note(&effect, entry)
			return nil
		})
		return effect, err
	})
	if err != nil {
		return err
	}
	for i, meta := range unread {
		r.effects[meta.Name] = effects[i]
	}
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
		if orUnknown(entry.File.FirstRowID) != orUnknown(input.firstRowID) {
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
	case isAdd && r.intrudes != nil:
		if inputs := r.intrudes(entry); len(inputs) > 0 {
			effect.intruders = append(effect.intruders, intruder{identity, inputs})
		}
	}
}

func (r *replacement) checkInputsLive(base *base) error {
	var removed, moved []*liveFile
	live, entriesOf, rescaled := 0, make(map[*liveFile]int, len(r.inputs)), map[string]int{}
	for _, meta := range base.manifests {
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
		return r.blame(removed, fault.Conflictf("another commit removed %s while it was being compacted; run the job again", removed[0].Location))
	}
	if miscounted := slices.DeleteFunc(slices.Clone(r.ordered), func(f *liveFile) bool { return entriesOf[f] == 1 }); len(miscounted) > 0 {
		return r.blame(miscounted, fault.Conflictf("%d files were compacted, but after another commit or a rollback the table has %d entries for them; run the job again", len(r.inputs), live))
	}
	if len(moved) > 0 {
		return r.blame(moved, fault.Conflictf("another commit reassigned the row ids of %s while it was being compacted; run the job again", moved[0].Location))
	}
	for _, files := range rescaled {
		if files > 0 {
			return fault.Conflictf("another commit changed the number of buckets in a partition while it was being compacted; run the job again")
		}
	}
	return nil
}

// checkSchema lets columns change meanwhile: the outputs name the schema that
// they were written under, so that one must still stand.
func (r *replacement) checkSchema(ctx context.Context, base *base) error {
	planned, stored := r.scan.schemas.current, base.schema
	if stored.ID > planned.ID {
		var err error
		if stored, err = r.scan.branch.schema(ctx, planned.ID); err != nil {
			return err
		}
	}
	if !reflect.DeepEqual(stored, planned) || !reflect.DeepEqual(base.schema.PartitionTypes(), planned.PartitionTypes()) {
		return fault.Conflictf("schema %d was rolled back or replaced while the table was being compacted; run the job again", planned.ID)
	}
	if err := refuseCompaction(base.schema); err != nil {
		return err
	}
	if modeOf(base.schema) != r.scan.mode {
		return fault.Conflictf("deletion vectors, row tracking or data evolution were turned on or off while the table was being compacted; run the job again")
	}
	return nil
}

// entries repeats each input's own record as a DELETE. Deletes come first, since
// Java's expiry spares a file only for an ADD that follows its DELETE.
func (r *replacement) entries(ctx context.Context, base *base, emit func(*manifest.Entry) error) error {
	sources := slices.DeleteFunc(slices.Clone(base.manifests), func(m manifest.Meta) bool { return len(r.effects[m.Name].inputsAdded) == 0 })
	dropStats := base.schema.Options.Bool("manifest.delete-file-drop-stats", false)
	for batch := range batchesBySize(sources) {
		deletes := make([][]*manifest.Entry, len(batch))
		err := parallel.Range(ctx, parallelReads, len(batch), func(ctx context.Context, i int) error {
			return r.scan.branch.eachEntry(ctx, batch[i], func(entry *manifest.Entry) error {
				if entry.Kind == manifest.Add && r.inputs[entry.Identity()] != nil {
					entry.Kind = manifest.Delete
					if dropStats {
						entry.File.ValueStats, entry.File.ValueStatsColumns = manifest.EmptyStats(), &[]string{}
					}
					deletes[i] = append(deletes[i], entry)
				}
				return nil
			})
		})
		if err != nil {
			return err
		}
		for _, entry := range slices.Concat(deletes...) {
			if err := emit(entry); err != nil {
				return err
			}
		}
	}
	for i := range r.added {
		if err := emit(&r.added[i]); err != nil {
			return err
		}
	}
	return nil
}
