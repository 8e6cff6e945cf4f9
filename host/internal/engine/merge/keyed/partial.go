package keyed

// group is a SequenceGroup of the row that is being folded.
type group struct {
	sequence, fields []*field
	removesRow       bool
}

// standing says whether a record has a sequence for the group, and whether that
// has reached the row's.
func (g *group) standing(r record) (present, current bool) {
	order := 0
	for _, x := range g.sequence {
		value := x.of(r).value
		present = present || value != nil
		if order == 0 {
			order = compareValues(x.node.Leaf, value, x.cell.value)
		}
	}
	return present, present && order >= 0
}

func (g *group) moveTo(r record) {
	for _, x := range g.sequence {
		x.cell = x.of(r)
	}
}

func (f *folder) updatePartially(versions []record) (result outcome, err error) {
	var added, removed bool
	for i, r := range versions {
		kind := r.number(f.shape.kind)
		if i == 0 && IsRetraction(kind) {
			f.startFrom(r)
		}
		switch {
		case !IsRetraction(kind):
			added, removed = true, removed && !f.revives(r)
			err = f.update(r)
		case f.Rules.IgnoreRetractions:
			continue
		case kind == deletion && (f.Rules.RemoveOnDelete || f.reachesRemovingGroup(r)):
			f.startFrom(r)
			removed = true
		case len(f.groups) > 0:
			err = f.retractGroups(r)
		case !f.Rules.RemoveOnDelete:
			err = errRetraction
		}
		if err != nil {
			return result, err
		}
		result.sequence = r.number(f.shape.sequence)
	}
	// After a lookup the record is the key's value, which Java's compaction defines.
	if removed || !added && f.Lookup != nil {
		result.kind = deletion
	} else if !added {
		result.kind = updateBefore // a deletion could remove the row when it is next merged
		f.forgetAggregates()
	}
	return result, nil
}

// forgetAggregates is for a key with nothing but retractions. A reader would
// retract each aggregate from itself, and fail on a product of zero.
func (f *folder) forgetAggregates() {
	for _, x := range f.fields {
		if x.aggregator != nil && x.node.Optional && !x.aggregator.IgnoreRetract {
			x.cell = cell{}
		}
	}
}

// revives reports whether an addition brings back a row that was removed.
func (f *folder) revives(r record) bool { return len(f.groups) == 0 || f.reachesRemovingGroup(r) }

func (f *folder) reachesRemovingGroup(r record) bool {
	for i := range f.groups {
		if g := &f.groups[i]; g.removesRow {
			if _, current := g.standing(r); current {
				return true
			}
		}
	}
	return false
}

func (f *folder) update(r record) (err error) {
	for _, x := range f.ungrouped {
		if value := x.of(r); !value.isNull() {
			x.cell = value
		}
	}
	for i := range f.groups {
		g := &f.groups[i]
		present, current := g.standing(r)
		if !present {
			continue
		}
		for _, x := range g.fields {
			switch {
			case x.aggregator != nil && current:
				x.cell, err = x.aggregator.add(x.cell, x.of(r))
			case x.aggregator != nil:
				x.cell, err = x.aggregator.addLate(x.cell, x.of(r))
			case current:
				x.cell = x.of(r)
			}
			if err != nil {
				return err
			}
		}
		if current {
			g.moveTo(r)
		}
	}
	return nil
}

func (f *folder) retractGroups(r record) (err error) {
	for i := range f.groups {
		g := &f.groups[i]
		present, current := g.standing(r)
		if !present {
			continue
		}
		for _, x := range g.fields {
			if x.aggregator != nil {
				if x.cell, err = x.aggregator.retract(x.cell, x.of(r)); err != nil {
					return err
				}
			} else if current {
				x.cell = cell{}
			}
		}
		if current {
			g.moveTo(r)
		}
	}
	return nil
}
