package simulate

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"sort"
	"time"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/table"
)

func (m *model) Compaction(context.Context) (table.Compaction, error) { return m, nil }

// Prepare goes by the real table's rules, but only the model knows what it has sorted.
func (m *model) Prepare(group table.Group) (prepared table.Prepared, err error) {
	prepared.Parts = []table.Group{group}
	if m.rules != nil {
		prepared, err = m.rules.Prepare(group)
	}
	for i, part := range prepared.Parts {
		switch {
		case part.Sort == nil:
		case isSorted(part):
			prepared.Parts[i].Gain = table.GainBySize
		default:
			prepared.Parts[i].Gain = table.GainCertain
		}
	}
	return prepared, err
}

// isSorted reports whether all of a part's files came out of one rewrite in its order.
func isSorted(part table.Group) bool {
	if id := part.Sort.ID; id != 0 && len(part.Files) == 1 && part.Files[0].SortOrderID == id {
		return true
	}
	first := fileOf(part.Files[0])
	return first.order != nil && first.order.ZOrder == part.Sort.ZOrder && slices.Equal(first.order.Fields, part.Sort.Fields) &&
		!slices.ContainsFunc(part.Files, func(f *table.File) bool { return fileOf(f).sortedBy != first.sortedBy })
}

// inputs is the sum of a task's files.
type inputs struct {
	rows, retractions        int64 // that go into the outputs
	bulk                     float64
	spans                    spans
	minSequence, maxSequence int64
}

func sumInputs(part table.Group) inputs {
	in := inputs{minSequence: math.MaxInt64}
	var rows, weights float64
	for _, held := range part.Files {
		f := fileOf(held)
		rows, weights, in.bulk = rows+float64(f.Rows)-f.dead, weights+float64(weight(held)), in.bulk+f.bulk*float64(weight(held))
		in.spans, in.minSequence, in.maxSequence = append(in.spans, f.spans...), min(in.minSequence, f.MinSequence), max(in.maxSequence, f.MaxSequence)
		if f.Keys != nil {
			in.retractions += max(0, f.Keys.Retractions)
		}
	}
	if part.Unit.Order == table.SortedRuns && rows > 0 {
		surviving := distinctKeys(part.Files, rows) / rows
		rows, in.retractions = rows*surviving, int64(math.Ceil(float64(in.retractions)*surviving))
		if part.WholeBucket {
			rows, in.retractions = rows-float64(in.retractions), 0
		}
	}
	in.rows, in.bulk, in.spans = int64(math.Round(rows)), in.bulk/weights, joined(in.spans)
	return in
}

// roll returns the rows of each output, cut as the engine cuts them.
func (m *model) roll(in inputs, sizes rewrite.Sizes) ([]int64, error) {
	// The engine finds out that a file is full only as it seals pages, and adds the footer then.
	full := float64(sizes.Split)*(1+overshoot) + m.sizes.bytes(0)
	most := int64(1 + sort.Search(int(max(0, in.rows)), func(rows int) bool { return in.bulk*m.sizes.bytes(int64(rows)+1) >= full }))
	if in.rows/most > int64(maxFiles-m.files-len(m.outputs)) {
		return nil, fmt.Errorf("the table would have more than %d files; raise the planner's target size", maxFiles)
	}
	var outputs []int64
	for left := in.rows; left > 0; {
		rows := most
		if left <= most || float64(sizes.Split)*(1+overshoot)*float64(left)/float64(most) <= float64(sizes.Max) {
			rows = left
		}
		outputs, left = append(outputs, rows), left-rows
	}
	return outputs, nil
}

// overshoot is how far a file usually passes the size at which it is due to end.
const overshoot = 0.03

// predict says what rewriting a part would give.
func (m *model) predict(part table.Group) ([]rewrite.Output, error) {
	m.tasks++
	in, stats, first := sumInputs(part), mergedStats(part.Files), fileOf(part.Files[0])
	rolled, err := m.roll(in, part.Sizes)
	if err != nil {
		return nil, err
	}
	var outputs []rewrite.Output
	var done int64
	for i, held := range in.spans.divide(rolled) {
		rows := rolled[i]
		f := &file{place: first.place, spans: held, bulk: in.bulk, File: table.File{
			Location: fmt.Sprintf("simulated-%d-%d.parquet", m.tasks, i), Size: int64(math.Round(in.bulk * m.sizes.bytes(rows))), Rows: rows,
			Partition: first.Partition, Created: m.now, MinSequence: in.minSequence, MaxSequence: in.maxSequence, SortOrderID: table.Unknown,
		}}
		own := stretch{float64(done) / float64(in.rows), 1}
		done += rows
		if done < in.rows {
			own.to = float64(done-1) / float64(in.rows)
		}
		f.Stats = own.stats(stats, part.Sort)
		if part.Sort != nil {
			f.sortedBy, f.order, f.SortOrderID = m.tasks, part.Sort, part.Sort.ID
		}
		if part.Unit.Order == table.SortedRuns {
			f.Level, f.Keys = part.OutputLevel, own.keys(part.Files)
			f.Keys.Retractions = int64(math.Ceil(float64(in.retractions) * float64(rows) / float64(in.rows)))
		}
		m.outputs[f.Location], outputs = f, append(outputs, rewrite.Output{Location: f.Location, Size: f.Size, Rows: rows})
	}
	return outputs, nil
}

func (m *model) Commit(_ context.Context, rewritten []table.Rewritten, _ table.Origin) (int64, error) {
	replaced, places := map[*table.File]bool{}, map[*place]bool{}
	for _, r := range rewritten {
		for _, f := range r.Group.Files {
			p := fileOf(f).place
			places[p] = true
			replaced[f] = !r.Group.Upgrade
			if r.Group.Upgrade {
				f.Level, p.unsorted = r.Group.OutputLevel, true
			}
		}
		for _, output := range r.Outputs {
			m.add(m.outputs[output.Location])
		}
	}
	for p := range places {
		m.drop(p, func(f *table.File) bool { return replaced[f] })
	}
	m.commit()
	return m.version, nil
}

// stretch is the part of a task's rows that one output holds, from 0 to 1.
type stretch struct{ from, to float64 }

// of narrows a range of values, taking them to be spread evenly.
func (s stretch) of(lower, upper schema.Value) (schema.Value, schema.Value) {
	from, to := lower, upper
	if s.from > 0 {
		from = cmp.Or(between(lower, upper, s.from), lower)
	}
	if s.to < 1 {
		to = cmp.Or(between(lower, upper, s.to), upper)
	}
	return from, to
}

// between is nil for a type in which it cannot find a value.
func between(lower, upper schema.Value, at float64) schema.Value {
	switch a := lower.(type) {
	case int64:
		if b, ok := upper.(int64); ok {
			return a + int64(uint64(at*float64(uint64(b-a)))) //nolint:gosec // the distance fits only unsigned
		}
	case float64:
		if b, ok := upper.(float64); ok && !math.IsInf(a, 0) && !math.IsInf(b, 0) {
			return a*(1-at) + b*at
		}
	case time.Time:
		if b, ok := upper.(time.Time); ok {
			return a.Add(time.Duration(at * float64(b.Sub(a))))
		}
	case string:
		if b, ok := upper.(string); ok && a < b {
			shared := 0
			for shared < len(a) && a[shared] == b[shared] {
				shared++
			}
			var x, y [8]byte
			copy(x[:], a[shared:])
			copy(y[:], b[shared:])
			from, to := binary.BigEndian.Uint64(x[:]), binary.BigEndian.Uint64(y[:])
			return min(max(a, string(binary.BigEndian.AppendUint64([]byte(a[:shared]), from+uint64(at*float64(to-from))))), b)
		}
	}
	return nil
}

// mergedStats are the statistics of the rows of all the files together.
func mergedStats(files []*table.File) map[int]schema.Stats {
	merged := map[int]schema.Stats{}
	for id, sum := range files[0].Stats {
		for _, f := range files[1:] {
			stats := f.StatsOf(id)
			sum.Nulls, sum.NaNs = table.AddCounts(sum.Nulls, stats.Nulls), table.AddCounts(sum.NaNs, stats.NaNs)
			if sum.Lower == nil || stats.Lower != nil && schema.Compare(stats.Lower, sum.Lower) < 0 {
				sum.Lower = stats.Lower
			}
			if sum.Upper == nil || stats.Upper != nil && schema.Compare(stats.Upper, sum.Upper) > 0 {
				sum.Upper = stats.Upper
			}
		}
		merged[id] = sum
	}
	return merged
}

// stats are those of one output. A sort divides the range of its first column.
func (s stretch) stats(merged map[int]schema.Stats, order *table.SortOrder) map[int]schema.Stats {
	if len(merged) == 0 {
		return nil
	}
	own := make(map[int]schema.Stats, len(merged))
	for id, stats := range merged {
		if stats.Nulls > 0 {
			stats.Nulls = int64(float64(stats.Nulls) * (s.to - s.from))
		}
		if order != nil && order.Fields[0].FieldID == id {
			stats.Lower, stats.Upper = s.of(stats.Lower, stats.Upper)
		}
		own[id] = stats
	}
	return own
}

func compareKeys(a, b []schema.Value) int { return slices.CompareFunc(a, b, schema.Compare) }

// keys are those of one output of a merge of sorted runs.
func (s stretch) keys(files []*table.File) *table.Keys {
	first := slices.MinFunc(files, func(a, b *table.File) int { return compareKeys(a.Keys.Min, b.Keys.Min) })
	last := slices.MaxFunc(files, func(a, b *table.File) int { return compareKeys(a.Keys.Max, b.Keys.Max) })
	keys := &table.Keys{Min: slices.Clone(first.Keys.Min), Max: slices.Clone(last.Keys.Max)}
	for i := range keys.Min {
		if schema.Compare(keys.Min[i], keys.Max[i]) != 0 {
			keys.Min[i], keys.Max[i] = s.of(keys.Min[i], keys.Max[i])
			break
		}
	}
	return keys
}

// distinctKeys estimates the rows that a merge of sorted runs leaves. Only a key of
// one integer says how many values its range has; a file is taken to hold a random
// choice of them. No other key is taken to repeat.
func distinctKeys(files []*table.File, rows float64) float64 {
	type edge struct{ at, logAbsent float64 }
	var edges []edge
	var largest float64
	for _, f := range files {
		if len(f.Keys.Min) != 1 || len(f.Keys.Max) != 1 {
			return rows
		}
		from, isInteger := f.Keys.Min[0].(int64)
		to, _ := f.Keys.Max[0].(int64)
		if !isInteger || max(from, to) > 1<<52 || from < -1<<52 {
			return rows
		}
		logAbsent := math.Log1p(-min(float64(f.Rows)/float64(to-from+1), 1-1e-9))
		edges, largest = append(edges, edge{float64(from), logAbsent}, edge{float64(to + 1), -logAbsent}), max(largest, float64(f.Rows))
	}
	slices.SortFunc(edges, func(a, b edge) int { return cmp.Compare(a.at, b.at) })
	var distinct, logAbsent float64
	for i, e := range edges[:len(edges)-1] {
		logAbsent += e.logAbsent
		distinct -= (edges[i+1].at - e.at) * math.Expm1(logAbsent)
	}
	return min(max(distinct, largest), rows)
}
