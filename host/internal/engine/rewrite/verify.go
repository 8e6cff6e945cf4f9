package rewrite

import (
	"context"
	"fmt"

	"github.com/zeebo/xxh3"
)

// verify reads the files back from the store, and holds them to their proofs.
func (r *roller) verify(ctx context.Context) error {
	inputs, rows := make([]Input, len(r.files)), int64(0)
	for i, f := range r.files {
		inputs[i], rows = Input{Location: f.Location, Size: f.Size, Rows: f.Rows}, rows+f.Rows
	}
	if rows != r.given {
		return fmt.Errorf("%d rows were read and %d were written", r.given, rows)
	}
	files := r.w.newFiles(inputs, r.layout, 1)
	defer files.Close()
	for i, f := range r.files {
		file, err := files.openFile(ctx, inputs[i])
		if err == nil {
			err = files.reader.Verify(ctx, file, f.proof)
		}
		if err != nil {
			return fmt.Errorf("reading %s: %w", f.Location, err)
		}
		if err := r.verifyTail(ctx, f); err != nil {
			return err
		}
	}
	return nil
}

// verifyTail checks the statistics and indexes, which reading the pages passes over.
func (r *roller) verifyTail(ctx context.Context, f writtenFile) error {
	hash, err := r.w.hashStored(ctx, f.Location, f.tailOffset, f.Size)
	if err != nil {
		return err
	}
	if hash != f.tailHash {
		return fmt.Errorf("the footer or indexes of %s differ from what was written", f.Location)
	}
	return nil
}

// checkingBytes is the most that hashStored reads at once.
func (w *Workspace) checkingBytes() int64 { return clamp(w.share.plan.limit/32, 128*kib, 4*mib) }

// hashStored hashes the bytes from..to of a file, as the store has them.
func (w *Workspace) hashStored(ctx context.Context, location string, from, to int64) (uint64, error) {
	var hash xxh3.Hasher
	part := make([]byte, min(to-from, w.checkingBytes()))
	for offset := from; offset < to; offset += int64(len(part)) {
		part = part[:min(int64(len(part)), to-offset)]
		if err := w.store.ReadAt(ctx, location, part, offset); err != nil {
			return 0, err
		}
		_, _ = hash.Write(part) // never fails
	}
	return hash.Sum64(), nil
}
