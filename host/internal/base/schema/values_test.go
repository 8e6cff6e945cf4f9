package schema

import (
	"encoding/json"
	"math"
	"math/big"
	"slices"
	"testing"
	"time"
)

func TestValuesSurviveJSON(t *testing.T) {
	for _, want := range []Values{
		nil,
		{nil},
		{false, int64(0), int64(math.MaxInt64), math.NaN(), math.Copysign(0, -1), "", "\xff", []byte{}, []byte{0}},
		{big.NewInt(0), big.NewInt(-7), time.Time{}, time.Unix(-1, 999).UTC(), nil},
	} {
		encoded, err := json.Marshal(want)
		if err != nil {
			t.Fatal(err)
		}
		var got Values
		if err := json.Unmarshal(encoded, &got); err != nil {
			t.Fatal(err)
		}
		if slices.CompareFunc(got, want, Compare) != 0 {
			t.Errorf("got %#v, want %#v", got, want)
		}
	}
}
