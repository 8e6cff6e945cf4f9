// Package project carries rows from the columns that a file stores to those that
// a table has now, by field id.
package project

import (
	"fmt"
	"slices"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/variant"
)

// Name ties a field id to the names that a file may store the field under. The
// child of a list is called "element", those of a map "key" and "value".
type Name struct {
	ID       int
	Names    []string
	Children []Name
}

// Hints are what a table knows about a file's columns that the file does not say.
type Hints struct {
	Names         []Name
	IgnoreFileIDs bool
	TableIDs      *TableIDs
	Rules         Rules
	// HasDictionary reports whether a leaf of the file is dictionary-encoded. Only Rules need it.
	HasDictionary func(*column.Leaf) bool
	Constants     map[int]schema.Value
	Fill          map[int]Fill
	Casts         map[int]Cast
	Deferral      *Deferral
}

// Projection turns batches of one file into batches of the table's layout.
type Projection struct {
	// Reads lists the file's leaves that Apply expects, in order.
	Reads []*column.Leaf

	positions map[*column.Leaf]int // in Reads
	byName    bool
	constants map[int]schema.Value
	casts     map[int]Cast
	castPlans []*castPlan
	deferral  *deferralPlan
	isDeleted func(position int64) bool
	applied   *column.Batch // the stored rows, during Apply
	leaves    []leafPlan
	fills     []fillPlan
	scattered []int64 // the rows' positions, during ApplyAt
	batch     column.Batch

	variantDialect variant.Dialect
	assemblies     []assembly

	rules         Rules
	hasDictionary func(*column.Leaf) bool
}

// forbidden stands for a definition level that would put a null in a required field.
const forbidden = -1

// leafPlan makes one leaf of the table.
type leafPlan struct {
	// source is the position in Reads of the leaf that gives the levels, or -1 if
	// each row has one entry.
	source int
	// defs translates the source's definition levels; those past its end take the last.
	defs []int16
	// A stored leaf has its values converted, if convert is set. Any other has
	// constant wherever it has a value.
	stored   bool
	convert  converter
	reorders bool // whether bounds of the stored values say nothing of the leaf's
	// lossless describes the stored values if convert gives no two of them the same result.
	lossless *column.Leaf
	constant []byte
	// nested, if set, is what the default of a struct, list or map makes wherever its parent is present.
	nested []level
	// cast, if set, makes the leaf in place of either.
	cast    *castPlan
	sources []*column.Column
	// parentRep is the repetition level of the parent of a leaf that is not stored.
	parentRep int16
	out, view column.Column
	// present holds the definition levels of a view in which every row has a value.
	present []int16
	// assembled, if set, stands in for the source: it is a part of a variant that the file shreds.
	assembled *column.Column
}

// mismatch classes a projection's error. A file that does not fit its table is not therefore damaged.
func mismatch(err error) error {
	if err == nil {
		return nil
	}
	return fault.Errorf(fault.Unsupported, "%w", err)
}

// New plans a projection.
func New(file, table *column.Layout, hints Hints) (_ *Projection, err error) {
	defer func() { err = mismatch(err) }()
	if hints.Rules.ByPosition && !hasIDs(file.Root) {
		root, err := numberByPosition(file.Root, table.Root, hints)
		if err != nil {
			return nil, err
		}
		file = &column.Layout{Root: root, Leaves: file.Leaves}
	}
	p := &Projection{
		rules: hints.Rules, hasDictionary: hints.HasDictionary,
		byName: hints.IgnoreFileIDs || !hasIDs(file.Root), constants: hints.Constants,
		positions: map[*column.Leaf]int{}, leaves: make([]leafPlan, len(table.Leaves)),
	}
	if p.byName && len(hints.Names) == 0 {
		return nil, fault.Unsupportedf("its columns have no field ids, and the table has no name mapping that gives them any")
	}
	if !p.byName && hints.TableIDs != nil {
		if err := hints.TableIDs.check(file.Root, hints); err != nil {
			return nil, err
		}
	}
	if hints.TableIDs != nil {
		if err := refuseUnknownParts(file.Root, hints.TableIDs.columns, hints.Names); err != nil {
			return nil, err
		}
	}
	p.variantDialect = variant.DialectOf(table.Storage)
	p.batch.Columns = make([]*column.Column, len(table.Leaves))
	p.casts = hints.Casts
	p.planDeferral(table, hints.Deferral)
	root, err := p.planFills(table.Root, hints.Fill)
	if err != nil {
		return nil, err
	}
	return p, p.pair(file.Root, root, hints.Names, nil)
}

func hasIDs(n *column.Node) bool {
	return n.ID != column.NoID || slices.ContainsFunc(n.Children, hasIDs)
}

func (p *Projection) read(leaf *column.Leaf) int {
	position, ok := p.positions[leaf]
	if !ok {
		position = len(p.Reads)
		p.positions[leaf], p.Reads = position, append(p.Reads, leaf)
	}
	return position
}

func nullLevel(n *column.Node) int16 {
	if n.Optional {
		return n.Def - 1
	}
	return forbidden
}

func with(defs []int16, def int16) []int16 { return append(slices.Clip(defs), def) }

// pair plans a field that the file stores. defs translates the levels at which
// one of its ancestors is null or empty.
func (p *Projection) pair(stored, wanted *column.Node, names []Name, defs []int16) error {
	if cast, isCast := p.casts[wanted.ID]; isCast && wanted.Leaf != nil {
		return p.pairCast(cast, stored, wanted, names, defs)
	}
	if stored.Optional {
		defs = with(defs, nullLevel(wanted))
	}
	if stored.Leaf != nil && wanted.Leaf != nil {
		plan, err := p.planStored(stored.Leaf, wanted.Leaf)
		plan.defs = with(defs, wanted.Def)
		p.leaves[wanted.Leaf.Index] = plan
		return err
	}
	if wanted.Kind == schema.Variant {
		return p.pairVariant(stored, wanted, defs)
	}
	if stored.Kind != wanted.Kind {
		return fmt.Errorf("it stores %s as %s, and the table has it as %s", stored.Name, stored.Kind, wanted.Kind)
	}
	if wanted.Kind == schema.List || wanted.Kind == schema.Map {
		defs = with(defs, wanted.Def)
	}
	children, err := p.match(stored, wanted, names)
	if err != nil {
		return err
	}
	for i, child := range wanted.Children {
		value, constant := p.constants[child.ID]
		constant = constant && wanted.Kind == schema.Struct
		if !constant {
			value = child.Default
		}
		if found := children[i]; found.node != nil && !constant {
			err = p.pair(found.node, child, found.names, defs)
		} else {
			err = p.fill(stored, child, value, defs)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type counterpart struct {
	node  *column.Node
	names []Name
}

// match finds the stored counterpart, if any, of each of wanted's children.
func (p *Projection) match(stored, wanted *column.Node, names []Name) ([]counterpart, error) {
	found := make([]counterpart, len(wanted.Children))
	switch wanted.Kind {
	case schema.Struct:
		byID, err := p.identify(stored, names)
		for i, child := range wanted.Children {
			found[i] = byID[child.ID]
		}
		return found, err
	default: // lists and maps go by position, as older files give their parts no ids
		for i, child := range stored.Children {
			found[i].node = child
			part := wanted.Children[i]
			if at := slices.IndexFunc(names, func(n Name) bool { return n.ID == part.ID || slices.Contains(n.Names, part.Name) }); at >= 0 {
				found[i].names = names[at].Children
			}
		}
	}
	return found, nil
}

func (p *Projection) identify(stored *column.Node, names []Name) (map[int]counterpart, error) {
	byName := make(map[string][]Name, len(names))
	for _, name := range names {
		for _, spelling := range name.Names {
			byName[spelling] = append(byName[spelling], name)
		}
	}
	byID := make(map[int]counterpart, len(stored.Children))
	for _, child := range stored.Children {
		var fields []Name
		if p.byName {
			fields = byName[child.Name]
		} else if child.ID != column.NoID {
			fields = []Name{{ID: child.ID}}
		}
		for _, field := range fields {
			if other, taken := byID[field.ID]; taken && other.node != child {
				return nil, fmt.Errorf("its columns %s and %s both have the field id %d", other.node.Name, child.Name, field.ID)
			}
			byID[field.ID] = counterpart{child, field.Children}
		}
	}
	if len(stored.Children) > 0 && len(byID) == 0 && (!p.byName || len(names) == 0) {
		return nil, fault.Unsupportedf("its column %s and those beside it have no field ids, and no name mapping gives them any", stored.Children[0].Name)
	}
	if !p.byName {
		return byID, nil
	}
	return byID, refuseOtherCase(stored, names, byName, byID)
}

// refuseOtherCase keeps a column from being taken for absent when only the case of
// its name differs. A reader that ignores case shows its values.
func refuseOtherCase(stored *column.Node, names []Name, byName map[string][]Name, byID map[int]counterpart) error {
	absent := slices.DeleteFunc(slices.Clone(names), func(name Name) bool { _, found := byID[name.ID]; return found })
	for _, child := range stored.Children {
		if byName[child.Name] != nil {
			continue
		}
		for _, name := range absent {
			if alike := slices.IndexFunc(name.Names, func(s string) bool { return strings.EqualFold(s, child.Name) }); alike >= 0 {
				return ambiguousf("it spells the column %s as %s", name.Names[alike], child.Name)
			}
		}
	}
	return nil
}

// fill plans a field that has one value, or null, wherever its parent is present.
// Any leaf under the stored parent says where that is, even one that was dropped.
func (p *Projection) fill(parent, wanted *column.Node, value schema.Value, defs []int16) error {
	plan := leafPlan{source: -1, defs: with(defs, nullLevel(wanted)), parentRep: wanted.Rep}
	if len(defs) > 0 {
		siblings := parent.Leaves()
		if len(siblings) == 0 {
			return fmt.Errorf("its group %s has no columns", parent.Name)
		}
		alreadyRead := slices.IndexFunc(siblings, func(l *column.Leaf) bool { _, ok := p.positions[l]; return ok })
		plan.source = p.read(siblings[max(alreadyRead, 0)])
	}
	if value != nil {
		if wanted.Leaf == nil {
			return p.fillNested(plan, wanted, value)
		}
		var err error
		if plan.constant, err = wanted.Leaf.Encode(value); err != nil {
			return err
		}
		plan.defs = with(defs, wanted.Def)
	}
	for _, leaf := range wanted.Leaves() {
		plan.out.Leaf = leaf
		p.leaves[leaf.Index] = plan
	}
	return nil
}
