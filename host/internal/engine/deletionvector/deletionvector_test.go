package deletionvector

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"pgregory.net/rapid"
)

// Portable bitmaps, spelled out from the Roaring format's specification.
const (
	emptyPart   = "3a300000" + "00000000"
	partOf1And5 = "3a300000" + "01000000" + "00000100" + "10000000" + "01000500"
	// runOf7And8 is a run where an array would be no larger.
	runOf7And8 = "3b300000" + "01" + "00000100" + "0100" + "07000100"
)

func framed(magic string, body []byte) []byte {
	frame := append(append(binary.BigEndian.AppendUint32(nil, uint32(4+len(body))), magic...), body...)
	return binary.BigEndian.AppendUint32(frame, crc32.ChecksumIEEE(frame[4:]))
}

func frameOf(width Width, body string) []byte {
	magic := binary.BigEndian.AppendUint32(nil, 1581511376)
	if width == Bits64 {
		magic = binary.LittleEndian.AppendUint32(nil, 1681511377)
	}
	data, _ := hex.DecodeString(body)
	return framed(string(magic), data)
}

func TestFramesAreAsSpecified(t *testing.T) {
	for _, c := range []struct {
		width     Width
		body      string
		positions []uint64
		canonical bool
	}{
		{Bits32, partOf1And5, []uint64{1, 5}, true},
		{Bits32, emptyPart, nil, true},
		{Bits32, runOf7And8, []uint64{7, 8}, false},
		{Bits64, "0000000000000000", nil, true},
		{Bits64, "0100000000000000" + "00000000" + partOf1And5, []uint64{1, 5}, true},
		{Bits64, "0200000000000000" + "00000000" + emptyPart + "01000000" + partOf1And5, []uint64{1<<32 + 1, 1<<32 + 5}, false},
	} {
		frame := frameOf(c.width, c.body)
		got, width, err := Decode(frame)
		if err != nil || width != c.width || !slices.Equal(got.ToArray(), c.positions) || got.IsEmpty() != (c.positions == nil) {
			t.Fatalf("%s decodes as %v of width %d: %v", c.body, got, width, err)
		}
		if encoded, err := Encode(got, c.width); err != nil || c.canonical && !bytes.Equal(encoded, frame) {
			t.Errorf("%v encodes as %x, want %x: %v", c.positions, encoded, frame, err)
		}
	}
}

func TestDamageIsNamed(t *testing.T) {
	good := frameOf(Bits32, partOf1And5)
	flipped := slices.Clone(good)
	flipped[len(flipped)-5] ^= 1
	for want, frame := range map[string][]byte{
		"cut short":    good[:5],
		"but has":      good[:len(good)-1],
		"checksum":     flipped,
		"magic":        framed("abcd", nil),
		"supported":    []byte("\xff\xff\xff\xff" + magic64),
		"follow":       frameOf(Bits32, partOf1And5+"00"),
		"malformed":    frameOf(Bits32, strings.Replace(partOf1And5, "01000500", "05000100", 1)),
		"past the end": frameOf(Bits32, "3b300000"+"01"+"00000900"+"0100"+"feff0900"),
		"fewer parts":  frameOf(Bits64, "ffffffffffffff7f"),
		"out of order": frameOf(Bits64, "0200000000000000"+"01000000"+emptyPart+"01000000"+emptyPart),
	} {
		if _, _, err := Decode(frame); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error with %q, got %v", want, err)
		}
	}
}

func TestNarrowVectorsRefuseHighPositions(t *testing.T) {
	if _, err := Encode(roaring64.BitmapOf(math.MaxInt32+1), Bits32); err == nil {
		t.Error("a position beyond Java's int was encoded")
	}
}

func TestPositionsSurviveEncoding(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		width := rapid.SampledFrom([]Width{Bits32, Bits64}).Draw(t, "width")
		positions := roaring64.New()
		for _, start := range rapid.SliceOfN(rapid.Uint64Range(0, 1<<(width-2)), 0, 6).Draw(t, "starts") {
			step := rapid.Uint64Range(1, 3).Draw(t, "step")
			for i := range rapid.Uint64Range(1, 9000).Draw(t, "count") {
				positions.Add(start + i*step)
			}
		}
		frame, err := Encode(positions, width)
		if err != nil {
			t.Fatal(err)
		}
		if got, gotWidth, err := Decode(frame); err != nil || gotWidth != width || !got.Equals(positions) {
			t.Fatalf("the positions changed: %v", err)
		}
	})
}

// FuzzDecode frames its input truly, or nothing would get past the checksum.
func FuzzDecode(f *testing.F) {
	for _, part := range []string{emptyPart, partOf1And5, runOf7And8} {
		narrow, _ := hex.DecodeString(part)
		wide, _ := hex.DecodeString("0100000000000000" + "02000000" + part)
		f.Add(narrow)
		f.Add(wide)
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, frame := range [][]byte{body, framed(magic32, body), framed(magic64, body)} {
			positions, _, err := Decode(frame)
			if err != nil || positions.GetCardinality() > 1<<20 {
				continue
			}
			list := positions.ToArray()
			if !slices.IsSorted(list) || len(slices.Compact(list)) != int(positions.GetCardinality()) {
				t.Fatalf("%x decodes to positions that are out of order or miscounted", frame)
			}
			again, err := Encode(positions, Bits64)
			if err != nil {
				t.Fatal(err)
			}
			if got, _, err := Decode(again); err != nil || !slices.Equal(got.ToArray(), list) {
				t.Fatalf("%x does not survive encoding: %v", frame, err)
			}
		}
	})
}
