package rewrite_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"testing"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/store"
)

func doubles(values ...float64) []byte { return must(binary.Append(nil, binary.LittleEndian, values)) }

func wkb(typeCode uint32, body ...[]byte) []byte {
	return slices.Concat(append([][]byte{binary.LittleEndian.AppendUint32([]byte{1}, typeCode)}, body...)...)
}

func wkbPoint(x, y float64) []byte { return wkb(1, doubles(x, y)) }

// rewriteShapes stores values as binary, which has bounds and a page index, and rewrites them as a type.
func rewriteShapes(t *testing.T, as schema.Type, settings rewrite.WriterSettings, values ...[]byte) rewrite.Output {
	rows := make([][]schema.Value, len(values))
	for i, value := range values {
		rows[i] = []schema.Value{value}
	}
	task, _ := newTask(t, schema.Schema{field(1, schema.Binary)})
	task.Writer = settings
	input := asInput(must(rewrite.WriteRows(t.Context(), store.New(nil), task, rows))[0])
	task, _ = newTask(t, schema.Schema{{ID: 1, Name: "c1", Type: as}}, input, input)
	task.Writer = settings
	return run(t, newEngine(64*mib), task)[0]
}

func wantCorners(t *testing.T, output rewrite.Output, low, high []byte) {
	t.Helper()
	lower, _ := output.Columns[1].Lower.([]byte)
	upper, _ := output.Columns[1].Upper.([]byte)
	if !bytes.Equal(lower, low) || !bytes.Equal(upper, high) {
		t.Errorf("the bounds are %x and %x, want %x and %x", lower, upper, low, high)
	}
}

func TestAGeometryHasItsExtentAsBoundsHoweverItsPagesTravel(t *testing.T) {
	for _, distinct := range []int{7, 30_000} {
		for _, codec := range []string{"zstd", "uncompressed"} {
			t.Run(fmt.Sprint(distinct, codec), func(t *testing.T) {
				values := make([][]byte, 30_000)
				for i := range values {
					values[i] = wkbPoint(float64(i%distinct), -float64(i%distinct)-1)
				}
				output := rewriteShapes(t, schema.NewGeometry(""), rewrite.WriterSettings{Codec: codec}, values...)
				wantCorners(t, output, doubles(0, -float64(distinct)), doubles(float64(distinct-1), -1))
				if output.Paths.Copied+output.Paths.Spliced == 0 {
					t.Errorf("no page was copied: %+v", output.Paths)
				}
			})
		}
	}
}

func TestThereAreNoBoundsUnlessTheyHoldEveryValue(t *testing.T) {
	count := func(n uint32) []byte { return binary.LittleEndian.AppendUint32(nil, n) }
	settings, point := rewrite.WriterSettings{Codec: "zstd"}, wkbPoint(1, 2)
	for name, odd := range map[string][]byte{
		"no bytes":          {},
		"cut short":         point[:20],
		"bytes left over":   append(wkbPoint(3, 4), 0),
		"a curve":           wkb(8, count(0)),
		"an extended type":  wkb(0x20000001, count(4326), doubles(3, 4)),
		"too large a count": wkb(2, count(math.MaxUint32), doubles(3, 4)),
		"too deep":          append(bytes.Repeat(wkb(7, count(1)), 2000), point...),
	} {
		t.Run(name, func(t *testing.T) {
			wantCorners(t, rewriteShapes(t, schema.NewGeometry(""), settings, point, odd), nil, nil)
		})
	}
	empty := wkbPoint(math.NaN(), math.NaN())
	wantCorners(t, rewriteShapes(t, schema.NewGeometry(""), settings, empty), nil, nil)
	wantCorners(t, rewriteShapes(t, schema.NewGeometry(""), settings, empty, point), doubles(1, 2), doubles(1, 2))
	geography, _ := schema.NewGeography("", "")
	wantCorners(t, rewriteShapes(t, geography, settings, point), nil, nil)
}
