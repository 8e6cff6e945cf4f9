package rewrite

import (
	"encoding/gob"
	"errors"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"maintd/host/internal/engine/rewrite/spill"
)

// packed is followed, if it has Inputs, by the frames of the trace's list and an empty one.
type packed struct {
	Outputs   []Output
	Inputs    []originRange
	Ascending []byte
}

// Pack writes one task's outputs, with their trace but without Tag and Observer,
// for another process to commit.
func Pack(to *gob.Encoder, outputs []Output) (err error) {
	var head packed
	for _, output := range outputs {
		output.Tag, output.Observer = nil, nil
		head.Outputs = append(head.Outputs, output)
	}
	if len(outputs) == 0 || outputs[0].trace == nil {
		return to.Encode(head)
	}
	t := outputs[0].trace
	head.Inputs = t.inputs
	if head.Ascending, err = t.ascending.ToBytes(); err != nil {
		return err
	}
	if err := to.Encode(head); err != nil {
		return err
	}
	var scratch spill.Scratch
	for offset := int64(0); offset < t.listed.Size(); {
		var frame []byte
		if frame, offset, err = t.listed.Read(&scratch, offset); err == nil {
			err = to.Encode(frame)
		}
		if err != nil {
			return err
		}
	}
	return to.Encode([]byte{})
}

// Unpack reverses Pack.
func (e *Engine) Unpack(from *gob.Decoder) ([]Output, error) {
	var head packed
	if err := from.Decode(&head); err != nil || head.Inputs == nil {
		return head.Outputs, err
	}
	t := &trace{inputs: head.Inputs, ascending: roaring64.New(), listed: e.disk().NewFile()}
	var rows int64
	for i := range head.Outputs {
		output := &head.Outputs[i]
		output.trace, output.firstRow, rows = t, rows, rows+output.Rows
	}
	if err := t.ascending.UnmarshalBinary(head.Ascending); err != nil {
		return nil, err
	}
	var scratch spill.Scratch
	for {
		var frame []byte
		if err := from.Decode(&frame); err != nil || len(frame) == 0 {
			return head.Outputs, err
		} else if len(frame)%8 != 0 {
			return nil, errors.New("the list of the rows' origins is damaged")
		}
		if err := t.listed.Append(&scratch, frame); err != nil {
			return nil, err
		}
	}
}
