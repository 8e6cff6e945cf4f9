package rewrite

import (
	"context"
	"slices"

	"maintd/host/internal/base/parallel"
)

// PreloadBytes returns what Preload would charge if there were room.
func PreloadBytes(inputs []Input) (bytes int64) {
	for _, input := range inputs {
		if isReadWhole(input, maxWholeBytes) {
			bytes += input.Size
		}
	}
	return bytes
}

// Preload is for inputs that will be read more than once. It fetches small ones into
// memory, so that each still costs one request, until they fill a quarter of the room.
// They stay charged until the pipeline returns.
func (w *Workspace) Preload(ctx context.Context, inputs []Input) ([]Input, error) {
	inputs = slices.Clone(inputs)
	var chosen []*Input
	var bytes int64
	room := w.Room() / 4
	for i, input := range inputs {
		if input.content == nil && isReadWhole(input, min(maxWholeBytes, room-bytes)) {
			chosen = append(chosen, &inputs[i])
			bytes += input.Size
		}
	}
	if err := w.Charge(bytes); err != nil {
		return nil, err
	}
	return inputs, parallel.Each(ctx, maxPrefetches, chosen, func(ctx context.Context, input *Input) error {
		file, err := fetchFile(ctx, w.store, *input, true)
		if err != nil {
			return &ReadError{Name: input.Location, Err: err}
		}
		input.content = file.Whole
		return nil
	})
}
