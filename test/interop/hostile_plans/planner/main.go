// Command planner is a Wasm plugin that draws a random plan from its seed option,
// and then spoils it with the trick that its other option names.
package main

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"maintd/abi"
	"maintd/abi/guest"
)

func init() {
	guest.Export(abi.Strategy{
		Description: abi.Description{
			Name: "hostile", Encoding: abi.JSON, Features: []abi.Feature{abi.FeatureSortedRuns}, Columns: []abi.Column{abi.ColumnLevel},
			Options: []abi.Option{{Name: "seed", Type: abi.IntOption}, {Name: "trick", Type: abi.StringOption}},
		},
		Plan: plan,
	})
}

func main() {}

// draft is a plan in the making. Tricks work on its first group, which is of unit.
type draft struct {
	*rand.Rand
	req   *abi.PlanRequest
	plan  abi.Plan
	unit  abi.Unit
	group *abi.Group
}

func pick[T any](d *draft, choices ...T) T { return choices[d.IntN(len(choices))] }

func plan(req *abi.PlanRequest) (*abi.Plan, error) {
	seed, err := strconv.ParseUint(req.Options["seed"], 10, 64)
	trick, known := tricks[req.Options["trick"]]
	if err != nil || !known {
		return nil, abi.OptionErrorf("give a seed and a known trick")
	}
	d := &draft{Rand: rand.New(rand.NewPCG(seed, 0)), req: req} //nolint:gosec // it must repeat
	units := slices.Clone(req.Units)
	d.Shuffle(len(units), func(i, j int) { units[i], units[j] = units[j], units[i] })
	slices.SortStableFunc(units, func(a, b abi.Unit) int { return min(b.Count, 3) - min(a.Count, 3) })
	for _, unit := range units[:1+d.IntN(len(units))] {
		d.plan.Groups = append(d.plan.Groups, d.validGroup(unit))
	}
	d.unit, d.group = units[0], &d.plan.Groups[0]
	trick(d)
	return &d.plan, nil
}

func stretch(first, count int) (files []int) {
	for i := range count {
		files = append(files, first+i)
	}
	return files
}

func (d *draft) shuffled(unit abi.Unit) []int {
	files := stretch(unit.First, unit.Count)
	d.Shuffle(len(files), func(i, j int) { files[i], files[j] = files[j], files[i] })
	return files
}

func (d *draft) validGroup(unit abi.Unit) abi.Group {
	count := min(unit.Count, 2+d.IntN(unit.Count))
	switch unit.Kind {
	case abi.Unordered:
		return abi.Group{Files: d.shuffled(unit)[:count]}
	case abi.Ordered:
		return abi.Group{Files: stretch(unit.First+d.IntN(unit.Count-count+1), count)}
	}
	levels := d.req.Files.Level[unit.First : unit.First+unit.Count]
	for count < unit.Count && levels[count] <= max(1, levels[count-1]) {
		count++
	}
	least, most := max(1, int(levels[count-1])), unit.MaxLevel
	if count < unit.Count {
		most = int(levels[count]) - 1
	}
	return abi.Group{Files: stretch(unit.First, count), OutputLevel: least + d.IntN(most-least+1)}
}

// alone leaves only the first group, with other files.
func (d *draft) alone(files ...int) { d.plan.Groups, d.group.Files = d.plan.Groups[:1], files }

func (d *draft) sortField() abi.SortField {
	return abi.SortField{FieldID: pick(d, d.req.Schema...).ID, Descending: d.IntN(2) == 0, NullsLast: d.IntN(2) == 0}
}

var tricks = map[string]func(*draft){
	// No table may accept these.
	"out-of-range": func(d *draft) {
		d.group.Files = append(d.group.Files, pick(d, -1, d.req.Files.Len(), math.MaxInt32, 1<<32, math.MinInt64))
	},
	"repeated":          func(d *draft) { d.group.Files = append(d.group.Files, pick(d, d.group.Files...)) },
	"in-two-groups":     func(d *draft) { d.plan.Groups = append(d.plan.Groups, *d.group) },
	"taken-and-skipped": func(d *draft) { d.plan.Skipped = []abi.Skip{{Code: "both", Files: d.group.Files[:1]}} },
	"empty":             func(d *draft) { d.alone() },
	"across-units": func(d *draft) {
		next := d.req.Units[1+d.IntN(len(d.req.Units)-1)].First
		d.alone(next-1, next)
	},
	"no-such-level": func(d *draft) { d.group.OutputLevel = pick(d, -1, d.unit.MaxLevel+1, math.MaxInt32) },
	"negative-size": func(d *draft) {
		*pick(d, &d.group.SplitSize, &d.group.MaxOutputSize, &d.plan.WriteMaxFileSize) = pick[int64](d, -1, math.MinInt64)
	},
	"no-such-spec": func(d *draft) { d.plan.OutputSpecID = new(pick(d, -1, 99)) },
	"no-such-sort": func(d *draft) {
		d.group.Sort = pick(d, &abi.SortOrder{}, &abi.SortOrder{ID: 7, Fields: []abi.SortField{d.sortField()}},
			&abi.SortOrder{Fields: []abi.SortField{{FieldID: 999}}}, &abi.SortOrder{Fields: []abi.SortField{{FieldID: 1, Transform: "bucket[0]"}}})
	},
	"sorted-deletes": func(d *draft) {
		d.group.DeletesOnly, d.group.Sort = true, &abi.SortOrder{Fields: []abi.SortField{d.sortField()}}
	},

	// Whether these are valid depends on the table.
	"any-files":      func(d *draft) { d.alone(d.shuffled(d.unit)[:1+d.IntN(d.unit.Count)]...) },
	"non-neighbours": func(d *draft) { d.alone(d.unit.First, d.unit.First+d.unit.Count-1) },
	"backwards":      func(d *draft) { slices.Reverse(d.group.Files) },
	"without-newest": func(d *draft) {
		d.alone(stretch(d.unit.First+1, d.unit.Count-1)...)
		d.group.OutputLevel = d.unit.MaxLevel
	},
	"partial-run": func(d *draft) {
		d.alone(stretch(d.unit.First, max(1, d.unit.Count-1))...)
		d.group.OutputLevel = d.IntN(d.unit.MaxLevel + 1)
	},
	"deletes-only": func(d *draft) {
		for i := range d.plan.Groups {
			d.plan.Groups[i].DeletesOnly = i == 0 || d.IntN(2) == 0
		}
	},
	"any-level": func(d *draft) { d.group.OutputLevel = d.IntN(d.unit.MaxLevel + 1) },
	"any-spec":  func(d *draft) { d.plan.OutputSpecID = new(pick(d, append(d.req.SpecIDs, d.req.SpecID)...)) },
	"any-sort": func(d *draft) {
		d.group.Sort = &abi.SortOrder{ZOrder: d.IntN(3) == 0, Fields: []abi.SortField{d.sortField(), d.sortField()}}
	},
	"any-transform": func(d *draft) {
		field := d.sortField()
		field.Transform = pick(d, "identity", "day", "hour", "bucket[3]", "bucket[999999999]", "truncate[1]", "truncate[999999999]")
		d.group.Sort = &abi.SortOrder{Fields: []abi.SortField{field}}
	},

	// These are valid, however perverse.
	"none": func(*draft) {},
	"shreds": func(d *draft) {
		d.group.SplitSize, d.group.MaxOutputSize = pick[int64](d, 1, 100, 600), pick[int64](d, 1, 700, 2000)
	},
	"giant-sizes": func(d *draft) {
		d.group.SplitSize, d.group.MaxOutputSize = pick[int64](d, 1, math.MaxInt64), pick[int64](d, 0, math.MaxInt64)
		if d.group.SplitSize == 1 {
			d.group.MaxOutputSize = math.MaxInt64
		}
		d.group.ExpectedOutputFiles = pick(d, 0, 1)
	},
	"many-groups": func(d *draft) {
		if d.unit.Kind == abi.SortedRuns {
			return
		}
		d.plan.Groups = nil
		for files := range slices.Chunk(stretch(d.unit.First, d.unit.Count), 2) {
			d.plan.Groups = slices.Insert(d.plan.Groups, 0, abi.Group{Files: files, Reason: "\x1b[2J\x00"})
		}
	},
}
