package variant

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

// maxValueBytes is what a page's 32-bit lengths allow.
const maxValueBytes = math.MaxInt32

// memberBytes is the size of a member in memory.
const memberBytes = 56

var (
	errLevels    = errors.New("its columns disagree about where the values are")
	errMissing   = errors.New("it has neither a value nor a typed value where one is required")
	errConflict  = errors.New("it has both a value and a typed value")
	errNoObject  = errors.New("it has shredded fields beside a value that is no object")
	errDuplicate = errors.New("an object has a field twice")
)

// Assembler makes the plain form of a variant from the columns that a file has for it.
type Assembler struct {
	// Metadata and Value are the result of Assemble. They have the levels of the variant itself.
	Metadata, Value column.Column

	*stored
	cursors []cursor
	builder builder
	members []member // of the objects that are open, those that were not shredded

	// The names of shredded fields are looked up once for each run of rows with the same metadata.
	metadata   []byte
	dictionary dictionary
	slots      map[string]int // by name, a place in ids
	ids        []int          // in the dictionary, or none
	added      [][]byte       // names that the dictionary lacks
}

// cursor is the next entry of a column.
type cursor struct {
	*column.Column
	level, value int
}

// NewAssembler takes a variant's group in a file's layout.
func NewAssembler(n *column.Node, dialect Dialect) (*Assembler, error) {
	s, err := parseStored(n, dialect)
	if err != nil {
		return nil, err
	}
	a := &Assembler{stored: s, cursors: make([]cursor, len(s.leaves)), slots: map[string]int{}}
	a.numberNames(s.root)
	plain := *s.leaves[0]
	plain.MaxDef = n.Def
	a.Metadata.Leaf, a.Value.Leaf = &plain, &plain
	return a, nil
}

// Leaves returns the file's leaves that Assemble takes, in order.
func (a *Assembler) Leaves() []*column.Leaf { return a.leaves }

// Shredding returns how the file shreds the variant.
func (a *Assembler) Shredding() schema.Type { return a.root.shredding() }

// Bytes returns the memory that it holds.
func (a *Assembler) Bytes() int64 {
	result := column.Batch{Columns: []*column.Column{&a.Metadata, &a.Value}}
	return result.Footprint() + int64(a.builder.bytes()+memberBytes*cap(a.members))
}

// Assemble replaces Metadata and Value by the variants in some rows.
func (a *Assembler) Assemble(columns []*column.Column) error {
	for i, c := range columns {
		a.cursors[i] = cursor{Column: c}
	}
	a.Metadata.Reset(a.Metadata.Leaf)
	a.Value.Reset(a.Value.Leaf)
	a.metadata = nil // it was a part of the last batch
	var err error
	for err == nil && !a.cursors[0].isAtEnd() {
		err = a.assembleNext()
	}
	if err == nil && slices.ContainsFunc(a.cursors, func(c cursor) bool { return !c.isAtEnd() }) {
		err = errLevels
	}
	if err != nil {
		return fmt.Errorf("a variant in column %s: %w", a.node.Name, err)
	}
	return nil
}

func (a *Assembler) assembleNext() error {
	def, rep := a.cursors[0].levels()
	if def < a.root.def {
		a.Metadata.AppendLevel(def, rep)
		a.Value.AppendLevel(def, rep)
		return a.skip(0, len(a.cursors), def+1)
	}
	metadata, _, _ := a.cursors[0].take()
	if err := a.useMetadata(metadata); err != nil {
		return err
	}
	if _, otherRep := a.cursors[a.root.first].levels(); otherRep != rep {
		return errLevels
	}
	a.builder.reset()
	if err := a.appendRequired(a.root); err != nil {
		return err
	}
	if len(a.builder.data) > maxValueBytes {
		return fault.Unsupportedf("it has more than %d bytes, which maintd cannot rewrite", maxValueBytes)
	}
	if len(a.added) > 0 {
		metadata = a.dictionary.extended(a.added)
		a.metadata = nil // the next row may need other names
	}
	a.Metadata.AppendLevel(a.root.def, rep)
	a.Metadata.AppendValue(metadata)
	a.Value.AppendLevel(a.root.def, rep)
	a.Value.AppendValue(a.builder.data)
	return nil
}

func (a *Assembler) useMetadata(metadata []byte) (err error) {
	if a.metadata != nil && bytes.Equal(metadata, a.metadata) {
		return nil
	}
	if a.dictionary, err = parseDictionary(metadata); err != nil {
		return err
	}
	a.metadata, a.added = metadata, a.added[:0]
	for i := range a.ids {
		a.ids[i] = none
	}
	for id := a.dictionary.count - 1; id >= 0; id-- {
		name, err := a.dictionary.name(id) // as in Java, a malformed name matters only where it is used
		if slot, isShredded := a.slots[string(name)]; isShredded && err == nil {
			a.ids[slot] = id
		}
	}
	return nil
}

// numberNames gives the name of each shredded field a slot.
func (a *Assembler) numberNames(g *group) {
	if g.element != nil {
		a.numberNames(g.element)
	}
	for i := range g.fields {
		f := &g.fields[i]
		slot, seen := a.slots[string(f.name)]
		if !seen {
			slot = len(a.ids)
			a.slots[string(f.name)] = slot
			a.ids = append(a.ids, none)
		}
		f.slot = slot
		a.numberNames(f.group)
	}
}

// idOf adds a name that the metadata lacks, if the reader does without it.
func (a *Assembler) idOf(f *field) (int, error) {
	if a.ids[f.slot] == none {
		if a.dialect == Iceberg {
			return 0, errMetadata
		}
		a.ids[f.slot] = a.dictionary.count + len(a.added)
		a.added = append(a.added, f.name)
	}
	return a.ids[f.slot], nil
}

// appendRequired is appendGroup for a whole variant or an element, which cannot be missing.
func (a *Assembler) appendRequired(g *group) error {
	present, err := a.appendGroup(g)
	switch {
	case err != nil || present:
		return err
	case a.dialect == Paimon:
		return errMissing
	}
	a.builder.data = append(a.builder.data, primitiveHeader(typeNull))
	return nil
}

// appendGroup appends a group's next value, and reports whether it has one.
func (a *Assembler) appendGroup(g *group) (present bool, err error) {
	var value []byte
	if g.value != none {
		if value, present, err = a.cursors[g.value].take(); err != nil {
			return false, err
		}
	}
	if !a.hasTypedValue(g) {
		if present && g != a.root { // bytes after a nested value would pass for a part of it
			if value, err = firstValue(value); err != nil {
				return false, err
			}
		}
		a.builder.data = append(a.builder.data, value...)
		return present, a.skip(g.firstTyped, g.end, g.typedDef)
	}
	switch {
	case g.fields != nil:
		if present && !isBasic(value, basicObject) {
			return false, errNoObject
		}
		return true, a.appendObject(g, value)
	case present && a.dialect == Iceberg: // Paimon shows the typed value
		return false, errConflict
	case g.element != nil:
		return true, a.appendArray(g)
	}
	typed, _, _ := a.cursors[g.firstTyped].take()
	a.builder.data, err = g.scalar.encode(a.builder.data, typed)
	return true, err
}

func (a *Assembler) hasTypedValue(g *group) bool {
	if !g.isTyped() {
		return false
	}
	def, _ := a.cursors[g.firstTyped].levels()
	return def >= g.typedDef
}

func (a *Assembler) appendArray(g *group) error {
	at, first := a.builder.open(), &a.cursors[g.firstTyped]
	if def, _ := first.levels(); def == g.typedDef {
		a.builder.close(at, basicArray)
		return a.skip(g.firstTyped, g.end, def+1)
	}
	for rep := g.elementRep; rep == g.elementRep; _, rep = first.levels() {
		start := len(a.builder.data)
		if err := a.appendRequired(g.element); err != nil {
			return err
		}
		a.builder.note(0, start)
	}
	a.builder.close(at, basicArray)
	return nil
}

// appendObject merges the shredded fields with the rest, which may be nil, by name.
func (a *Assembler) appendObject(g *group, rest []byte) error {
	first := len(a.members)
	defer func() { a.members = a.members[:first] }()
	if err := a.pushMembers(g, rest); err != nil {
		return err
	}
	at, others := a.builder.open(), a.members[first:]
	for i := range g.fields {
		f := &g.fields[i]
		for len(others) > 0 && a.dialect.compareNames(others[0].name, f.name) < 0 {
			a.builder.addMember(others[0])
			others = others[1:]
		}
		if err := a.appendField(f); err != nil {
			return err
		}
	}
	for _, m := range others {
		a.builder.addMember(m)
	}
	a.builder.close(at, basicObject)
	return nil
}

func (a *Assembler) appendField(f *field) error {
	if def, _ := a.cursors[f.first].levels(); def < f.def && a.dialect == Paimon {
		return errMissing
	}
	start := len(a.builder.data)
	present, err := a.appendGroup(f.group)
	if err != nil || !present {
		return err
	}
	id, err := a.idOf(f)
	a.builder.note(id, start)
	return err
}

// pushMembers adds the fields of an object that are not shredded, in the order of their names.
func (a *Assembler) pushMembers(g *group, object []byte) error {
	if object == nil {
		return nil
	}
	c, err := parseContainer(object)
	if err != nil {
		return err
	}
	first := len(a.members)
	for i := range c.count {
		m, err := c.member(i, &a.dictionary)
		if err != nil {
			return err
		}
		if _, isShredded := g.byName[string(m.name)]; !isShredded {
			a.members = append(a.members, m)
		} else if a.dialect == Paimon { // Iceberg goes by the field's own columns
			return errDuplicate
		}
	}
	slices.SortStableFunc(a.members[first:], func(x, y member) int { return a.dialect.compareNames(x.name, y.name) })
	return nil
}

// skip passes over one entry of the columns first..end, which must be below a definition level.
func (a *Assembler) skip(first, end int, below int16) error {
	for i := first; i < end; i++ {
		c := &a.cursors[i]
		if def, _ := c.levels(); def >= below || c.isAtEnd() {
			return errLevels
		}
		c.level++
	}
	return nil
}

func (c *cursor) isAtEnd() bool { return c.level == c.Levels() }

// levels returns those of the next entry, or -1 and 0 at the end.
func (c *cursor) levels() (def, rep int16) {
	if c.isAtEnd() {
		return -1, 0
	}
	if c.Leaf.MaxDef > 0 {
		def = c.Def[c.level]
	}
	if c.Leaf.MaxRep > 0 {
		rep = c.Rep[c.level]
	}
	return def, rep
}

func (c *cursor) take() (value []byte, present bool, err error) {
	def, _ := c.levels()
	if def < 0 {
		return nil, false, errLevels
	}
	c.level++
	if def < c.Leaf.MaxDef {
		return nil, false, nil
	}
	c.value++
	return c.Value(c.value - 1), true, nil
}
