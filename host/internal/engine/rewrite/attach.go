package rewrite

import (
	"context"
	"errors"
	"fmt"
)

// Attach stores a file that is not Parquet, under a target's name and tag, and verifies it.
// It comes back after the task's other outputs.
func (s *Sink) Attach(ctx context.Context, target Target, data []byte) error {
	r := s.roller
	if r == nil {
		return errors.New("a task that only reads cannot attach a file")
	}
	output := Output{Location: target.Locate(0), Size: int64(len(data)), Tag: target.Tag, Aside: target.Aside}
	before := r.w.operators
	defer func() { _ = r.w.Charge(before - r.w.operators) }() // giving back cannot fail
	if err := r.w.chargeWriting(output.Location, output.Size); err != nil {
		return err
	}
	r.created = append(r.created, output.Location)
	if err := r.w.writeVerified(ctx, output.Location, [][]byte{data}, output.Size); err != nil {
		return fmt.Errorf("writing %s: %w", output.Location, err)
	}
	r.attached = append(r.attached, output)
	return nil
}
