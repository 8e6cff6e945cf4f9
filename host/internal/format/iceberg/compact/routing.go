package compact

import (
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/merge"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/table"
)

func (c *compaction) outputSpec(group table.Group) *meta.Spec {
	if id := group.OutputSpecID; id != nil && c.Layout.Specs[*id] != nil {
		return c.Layout.Specs[*id]
	}
	return c.Layout.Spec
}

// destination is the partition of a spec that all rows of another partition go
// to, or nil if only their values can tell.
func destination(spec *meta.Spec, own *table.Partition) *table.Partition {
	if spec.CheckSupported() != nil {
		return nil
	}
	if own.Spec == &spec.Spec {
		return own
	}
	values := make([]schema.Value, len(spec.Fields))
	for i, wanted := range spec.Fields {
		same := slices.IndexFunc(own.Spec.Fields, func(f table.PartitionField) bool {
			return f.SourceID == wanted.SourceID && meta.TransformName(f) == meta.TransformName(wanted)
		})
		if same >= 0 {
			values[i] = own.Values[same]
		} else if !meta.IsVoid(wanted) {
			return nil
		}
	}
	return &table.Partition{Spec: &spec.Spec, Values: values}
}

// split parts a group by destination, unless its rows must be routed one by one.
func (c *compaction) split(group table.Group) []table.Group {
	var parts []table.Group
	byDestination, byOwn := map[string]int{}, map[*table.Partition]int{}
	for _, f := range group.Files {
		i, ok := byOwn[f.Partition]
		if !ok {
			to := destination(c.outputSpec(group), f.Partition)
			if to == nil {
				return []table.Group{group}
			}
			key := manifest.PartitionKey(to)
			i, ok = byDestination[key]
			if !ok {
				i = len(parts)
				parts = append(parts, group)
				byDestination[key], parts[i].Files = i, nil
			}
			byOwn[f.Partition] = i
		}
		parts[i].Files = append(parts[i].Files, f)
	}
	return parts
}

// partitionOf returns the one partition that a group's rows go to, or nil if they
// must be routed.
func (c *compaction) partitionOf(group table.Group) *table.Partition {
	spec := c.outputSpec(group)
	unknown := func(f *table.File) bool { return destination(spec, f.Partition) == nil }
	if len(c.split(group)) != 1 || slices.ContainsFunc(group.Files, unknown) {
		return nil
	}
	return destination(spec, group.Files[0].Partition)
}

// routing tags each output with its *table.Partition.
func (c *compaction) routing(spec *meta.Spec, names *fileNames) (*merge.Routing, error) {
	if err := spec.CheckSupported(); err != nil {
		return nil, err
	}
	routing := &merge.Routing{}
	var places []int // of the terms in the spec
	for i, f := range spec.Fields {
		if meta.IsVoid(f) {
			continue
		}
		term, err := c.term(f.SourceID, meta.TransformName(f))
		if err != nil {
			return nil, fault.Unsupportedf("cannot write partition field %q of spec %d: %w", f.Name, spec.ID, err)
		}
		routing.Terms = append(routing.Terms, term)
		places = append(places, i)
	}
	routing.Target = func(values []schema.Value) (rewrite.Target, error) {
		partition := &table.Partition{Spec: &spec.Spec, Values: make([]schema.Value, len(spec.Fields))}
		for i, value := range values {
			partition.Values[places[i]] = value
		}
		return rewrite.Target{Locate: names.in(partition), Tag: partition}, nil
	}
	return routing, nil
}

func (c *compaction) term(id int, transform string) (merge.Term, error) {
	field, found := c.Layout.Schema.Fields.Find(id)
	if !found {
		return merge.Term{}, fault.Unsupportedf("the table no longer has the column with field id %d", id)
	}
	function, err := meta.Function(transform, field)
	return merge.Term{ID: id, Transform: function}, err
}
