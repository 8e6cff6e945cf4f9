package keyed

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"maintd/host/internal/engine/rewrite"
)

// try takes a role for each file, newest first. Files that stay each get a level.
func (b *bucket) try(roles ...Role) int {
	trial := Trial{Merge: b.merge}
	trial.Merge.Files = nil
	for i, file := range b.merge.Files {
		trial.Files = append(trial.Files, TrialFile{File: file, Role: roles[i]})
		if roles[i] == Stays {
			trial.Files[i].Level = i
		}
	}
	return must(trial.Run(b.Context(), b.engine, rewrite.Task{}))
}

// shown is the values that a reader shows for some versions, or nil.
func shown(versions []row, fold func([]row) row) row {
	slices.SortStableFunc(versions, func(x, y row) int { return int(x[colSequence].(int64) - y[colSequence].(int64)) })
	result := versions[0]
	if len(versions) > 1 {
		result = fold(versions)
	}
	if !isLive(result) {
		return nil
	}
	return result[:colSequence]
}

func TestATrialFindsTheOldestFileOfAKeyWhoseRowWouldChange(t *testing.T) {
	// Sums can be retracted in any grouping, so they never need an older file.
	for name, kindsOfVerdict := range map[string]int{"sums and lists": 1, "one sequence group": 3} {
		model, verdicts := models[name], map[int]bool{}
		for seed := range uint64(40) {
			random, b := rand.New(rand.NewPCG(seed, 5)), newBucket(t, model.rules, 64<<20)
			want := NoFile
			for _, versions := range b.byKey(b.fillByFile(random, 5, 1<<random.IntN(6), 8)) {
				merged := rowsOf(versions, func(v version) bool { return v.file < 3 })
				after := rowsOf(versions, func(v version) bool { return v.file >= 3 })
				if len(merged) < 2 || len(after) == 0 {
					continue
				}
				before := rowsOf(versions, func(version) bool { return true })
				if !reflect.DeepEqual(shown(before, model.fold), shown(append(after, model.fold(merged)), model.fold)) {
					want = max(want, versions[0].file)
				}
			}
			if got := b.try(Merged, Merged, Merged, Stays, Stays); got != want {
				t.Fatalf("%s, seed %d: got %d, want %d", name, seed, got, want)
			}
			verdicts[want] = true
		}
		if len(verdicts) != kindsOfVerdict {
			t.Errorf("%s: the histories gave the verdicts %v", name, verdicts)
		}
	}
}

func TestALateRecordMattersOnlyIfItSetsWhatAnEarlierOneDid(t *testing.T) {
	update := func(sequence int64, amount, text any) row {
		return row{int64(1), nil, nil, amount, text, sequence, int64(insert)}
	}
	for name, c := range map[string]struct {
		late row
		want int
	}{
		"another column":   {update(2, nil, "late"), NoFile},
		"the same column":  {update(2, int64(9), nil), 0},
		"the same value":   {update(2, int64(5), nil), NoFile},
		"before all":       {update(0, int64(9), nil), NoFile},
		"after all":        {update(4, int64(9), nil), NoFile},
		"with another key": {row{int64(2), nil, nil, int64(9), nil, int64(2), int64(insert)}, NoFile},
	} {
		b := newBucket(t, Rules{Engine: PartialUpdate, Key: oneKey}, 64<<20)
		b.add(update(1, int64(5), nil))
		b.add(update(3, nil, nil))
		b.add(c.late)
		if got := b.try(Newcomer, Merged, Merged); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
