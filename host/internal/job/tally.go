package job

import (
	"bytes"
	"cmp"
	"context"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/job/state"
	"maintd/host/internal/table"
)

// Tally measures a branch, going on from the tally in the state, which may be nil.
func Tally(ctx context.Context, memory *state.State, h table.Handle, branch string) (*table.Tally, error) {
	return AdvanceTally(ctx, memory, h, branch, memory.SaveTally)
}

// AdvanceTally is Tally for a caller that saves the result in its own way.
func AdvanceTally(ctx context.Context, memory *state.State, h table.Handle, branch string, save func(context.Context, state.Key, state.Tally)) (*table.Tally, error) {
	t, ok := h.(table.Table)
	if !ok {
		return nil, fault.Unsupportedf("the files of the table at %s cannot be tallied", h.Location())
	}
	key := tallyKey(t, branch)
	before := memory.Tally(ctx, key)
	tally, err := t.Tally(ctx, branch, before.Saved)
	if err != nil {
		return nil, err
	}
	if tally.Token != before.Token || !bytes.Equal(tally.Saved, before.Saved) {
		save(ctx, key, state.Tally{Token: tally.Token, Saved: tally.Saved})
	}
	return tally, nil
}

// SavedTally returns the Saved of a branch's latest tally, or nil.
func SavedTally(ctx context.Context, memory *state.State, h table.Handle, branch string) []byte {
	return memory.Tally(ctx, tallyKey(h, branch)).Saved
}

func tallyKey(h table.Handle, branch string) state.Key {
	return state.Key{Format: h.Format(), Location: h.Location(), Branch: cmp.Or(branch, "main")}
}
