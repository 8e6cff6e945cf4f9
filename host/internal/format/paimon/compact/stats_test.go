package compact

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"maintd/host/internal/base/schema"
)

func TestBoundsAreTruncatedOrDropped(t *testing.T) {
	for _, c := range []struct {
		kind  schema.Kind
		stats schema.Stats
		want  string
	}{
		{schema.String, schema.Stats{Lower: "é😀x", Upper: "ü😀"}, "é😀 ü😀"},
		{schema.String, schema.Stats{Lower: "", Upper: "abc"}, " ac"},
		{schema.String, schema.Stats{Lower: "a", Upper: "a\U0010ffffc"}, "a b"},
		{schema.String, schema.Stats{Lower: "a", Upper: "a\ud7ffc"}, "a a\ue000"},
		{schema.String, schema.Stats{Lower: "a", Upper: "\U0010ffff\U0010ffffc"}, "<nil> <nil>"},
		{schema.String, schema.Stats{Lower: "a", Upper: "\xff\xfe\xfd"}, "<nil> <nil>"},
		{schema.Binary, schema.Stats{Lower: []byte{1, 2, 3}, Upper: []byte{1, 255, 0}}, "[1 2] [2]"},
		{schema.Binary, schema.Stats{Lower: []byte{1}, Upper: []byte{255, 255, 0}}, "<nil> <nil>"},
		{schema.Double, schema.Stats{Lower: 0.0, Upper: 0.0}, "-0 0"},
		{schema.Double, schema.Stats{Lower: 1.0, Upper: 2.0, NaNs: 1}, "<nil> <nil>"},
	} {
		lower, upper := statsMode{true, 2}.bounds(schema.Type{Kind: c.kind}, c.stats)
		if got := fmt.Sprintf("%v %v", lower, upper); got != c.want {
			t.Errorf("%v gives %q, want %q", c.stats, got, c.want)
		}
	}
}

func TestTruncatedBoundsEncloseTheValue(t *testing.T) {
	random, alphabet := rand.New(rand.NewPCG(1, 2)), []rune{0, 'a', 0x7f, 0x7ff, 0xd7ff, 0xffff, 0x10ffff}
	for range 2000 {
		runes := make([]rune, random.IntN(5))
		for i := range runes {
			runes[i] = alphabet[random.IntN(len(alphabet))]
		}
		for kind, value := range map[schema.Kind]schema.Value{schema.String: string(runes), schema.Binary: []byte(string(runes))} {
			lower, upper := statsMode{true, 2}.bounds(schema.Type{Kind: kind}, schema.Stats{Lower: value, Upper: value})
			if upper != nil && (schema.Compare(lower, value) > 0 || schema.Compare(value, upper) > 0) {
				t.Fatalf("%q is outside %q and %q", value, lower, upper)
			}
		}
	}
}
