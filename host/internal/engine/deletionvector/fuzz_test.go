package deletionvector

import (
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"maintd/host/internal/base/fuzztest"
)

// FuzzEveryKindOfContainer starts from vectors that FuzzDecode would not grow to.
func FuzzEveryKindOfContainer(f *testing.F) {
	positions := roaring64.BitmapOf(3, 1<<16+7, 5<<16, 1<<30)
	positions.AddRange(2<<16, 4<<16-9)
	dense := positions.Clone()
	for position := range uint64(5000) {
		dense.Add(6<<16 + 2*position)
	}
	for _, seed := range []*roaring64.Bitmap{positions, dense, roaring64.Or(positions, roaring64.BitmapOf(1<<32, 1<<62))} {
		for _, width := range []Width{Bits32, Bits64} {
			if frame, err := Encode(seed, width); err == nil {
				f.Add(frame[HeaderBytes:len(frame)-4], width == Bits64)
			}
		}
	}
	f.Fuzz(func(t *testing.T, body []byte, isWide bool) {
		frame := framed(magic32, body)
		if isWide {
			frame = framed(magic64, body)
		}
		fuzztest.Bounded(t, len(frame), func() {
			positions, _, err := Decode(frame)
			if err != nil {
				return
			}
			again, err := Encode(positions, Bits64)
			if err != nil {
				t.Fatal(err)
			}
			if got, _, err := Decode(again); err != nil || !got.Equals(positions) {
				t.Fatalf("the positions do not survive encoding: %v", err)
			}
		})
	})
}
