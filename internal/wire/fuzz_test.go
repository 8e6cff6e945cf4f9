package wire

import (
	"bytes"
	"slices"
	"testing"

	"maintd/abi"
)

// sized makes a container state its true size, which a mutation rarely keeps.
func sized(container []byte) []byte {
	container = bytes.Clone(container)
	if len(container) >= headerSize {
		le.PutUint64(container[16:], uint64(len(container)))
	}
	return container
}

func FuzzDecodedPlansCanBeEncodedAgain(f *testing.F) {
	const files = 100
	for _, encoding := range encodings {
		f.Add(must(EncodePlan(fullPlan(), encoding)), encoding == abi.JSON)
	}
	f.Fuzz(func(t *testing.T, output []byte, isJSON bool) {
		encoding := abi.JSON
		if !isJSON {
			encoding, output = abi.Columnar, sized(output)
		}
		plan, err := DecodePlan(output, encoding, files)
		if err != nil {
			return
		}
		again, err := DecodePlan(must(EncodePlan(plan, encoding)), encoding, 2*files)
		sameFiles := func(a, b abi.Group) bool { return slices.Equal(a.Files, b.Files) && a.SplitSize == b.SplitSize }
		if err != nil || !slices.EqualFunc(again.Groups, plan.Groups, sameFiles) || len(again.Skipped) != len(plan.Skipped) {
			t.Errorf("%+v came back as %+v, %v", plan, again, err)
		}
	})
}

func FuzzRequestColumns(f *testing.F) {
	_, data := encodeRequest(fullRequest(), abi.Columnar)
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		req := fullRequest()
		if decodeColumns(req, sized(data)) != nil || CheckRequest(req) != nil {
			return
		}
		input, data := encodeRequest(req, abi.Columnar)
		if again, err := DecodeRequest(input, bytes.NewReader(data)); err != nil || !slices.Equal(again.Files.Size, req.Files.Size) || len(again.Units) != len(req.Units) {
			t.Errorf("%+v came back as %+v, %v", req, again, err)
		}
	})
}
