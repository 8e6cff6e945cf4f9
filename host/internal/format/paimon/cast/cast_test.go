package cast_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/format/paimon/cast"
	"maintd/host/internal/format/paimon/tableschema"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// change is the cast of a table's only column.
type change struct {
	*cast.Cast
	from, to *column.Layout
}

func newChange(from, to string) change {
	parse := func(declared string) (*tableschema.Schema, *column.Layout) {
		s := must(tableschema.Parse(fmt.Appendf(nil, `{"fields":[{"id":0,"name":"c","type":%q}]}`, declared)))
		return s, must(column.NewLayout(s.Columns, column.Storage{Int96: true}))
	}
	written, fromLayout := parse(from)
	current, toLayout := parse(to)
	return change{written.EvolutionTo(current).Casts[0], fromLayout, toLayout}
}

// apply takes and gives a value as schema.Format prints it.
func (c change) apply(text string) (string, error) {
	from, to := c.from.Leaves[0], c.to.Leaves[0]
	in := &column.Column{Leaf: from}
	in.AppendScalar(must(from.Encode(must(schema.Parse(from.Type, text)))))
	out, err := c.Start(c.from.Root.Children[0], to)([]*column.Column{in})
	if err != nil {
		return "", err
	}
	return schema.Format(to.Type, to.Decode(out.Value(0))), nil
}

// The interop tests compare every pair of types with Java. These are the corners.
func TestCastsGiveWhatJavaShows(t *testing.T) {
	for _, c := range []struct{ from, to, value, want string }{
		{"VARCHAR(2)", "VARCHAR(3)", "é😀abc", "é😀a"},
		{"STRING", "CHAR(3)", "é", "é  "},
		{"STRING", "BINARY(3)", "a", "610000"},
		{"BYTES", "VARCHAR(1)", "6162", "ab"},
		{"INT", "TINYINT", "383", "127"},
		{"DOUBLE", "INT", "1e10", "2147483647"},
		{"DOUBLE", "TINYINT", "1e10", "-1"},
		{"BIGINT", "FLOAT", "9007199791611905", "9.0072e+15"},
		{"DECIMAL(38, 0)", "BIGINT", "18446744073709551617", "1"},
		{"DECIMAL(5, 3)", "DECIMAL(5, 2)", "-1.005", "-1.01"},
		{"FLOAT", "DECIMAL(20, 18)", "0.1", "0.100000001490116120"},
		{"DECIMAL(20, 10)", "STRING", "-0.0000000001", "-0.0000000001"},
		{"DOUBLE", "STRING", "2e23", "1.9999999999999998E23"},
		{"DOUBLE", "STRING", "5e-324", "4.9E-324"},
		{"DOUBLE", "STRING", "0.001", "0.001"},
		{"DOUBLE", "STRING", "1e7", "1.0E7"},
		{"FLOAT", "STRING", "2147483648", "2.14748365E9"},
		{"STRING", "INT", "-12.99", "-12"},
		{"STRING", "DOUBLE", " 0x1.8p1f ", "3"},
		{"STRING", "DECIMAL(3, 2)", "5e-3", "0.01"},
		{"STRING", "BOOLEAN", "YES", "true"},
		{"STRING", "DATE", "19723", "2024-01-01"},
		{"STRING", "DATE", "2024-2 anything", "2024-02-01"},
		{"STRING", "TIME(0)", "1:02:03.0045+01:30", "02:32:03.005"},
		{"STRING", "TIMESTAMP(3)", "2023-2-30 24:00:00", "2023-03-01T00:00:00"},
		{"STRING", "TIMESTAMP(6)", "-1", "1969-12-31T23:59:59.999999"},
		{"TIMESTAMP(6)", "TIMESTAMP(1)", "1969-12-31T23:59:59.999999", "1969-12-31T23:59:59.9"},
		{"TIMESTAMP(3)", "INT", "1969-12-31T23:59:59.999", "-1"},
		{"TIMESTAMP(2)", "STRING", "2024-01-01T00:00:00", "2024-01-01 00:00:00.00"},
		{"TIME(3)", "STRING", "01:02:03.5", "01:02:03.5"},
	} {
		if got, err := newChange(c.from, c.to).apply(c.value); got != c.want || err != nil {
			t.Errorf("%s %q as %s: got %q and %v, want %q", c.from, c.value, c.to, got, err, c.want)
		}
	}
}

func TestAValueOnWhichJavaFailsIsUnsupported(t *testing.T) {
	for _, c := range []struct{ from, to, value string }{
		{"INT", "DECIMAL(3, 1)", "100"},
		{"DECIMAL(4, 3)", "DECIMAL(3, 2)", "9.995"},
		{"DOUBLE", "DECIMAL(9, 0)", "NaN"},
		{"BIGINT", "TIMESTAMP(6)", "9223372036854775"},
		{"STRING", "INT", " 1"},
		{"STRING", "INT", ""},
		{"STRING", "TINYINT", "128"},
		{"STRING", "DOUBLE", "inf"},
		{"STRING", "DOUBLE", "1_0"},
		{"STRING", "DECIMAL(9, 0)", "1e99999999999"},
		{"STRING", "BOOLEAN", "on"},
		{"STRING", "DATE", "2023-02-29"},
		{"STRING", "TIME(0)", "1:02+01:00"},
		{"STRING", "TIMESTAMP(3)", "2024-01-01 10:00"},
		{"STRING", "TIMESTAMP(2)", "5"},
	} {
		got, err := newChange(c.from, c.to).apply(c.value)
		if fault.ClassOf(err) != fault.Unsupported || !strings.Contains(err.Error(), strconv.Quote(c.value)) {
			t.Errorf("%s %q as %s: got %q and %v, want a refusal that names the value", c.from, c.value, c.to, got, err)
		}
	}
}

func TestAKeyMustKeepItsValue(t *testing.T) {
	key := newChange("VARCHAR(2)", "VARCHAR(3)")
	key.IsKey = true
	if got, err := key.apply("ééé"); got != "ééé" || err != nil {
		t.Errorf("a key that fits became %q, with %v", got, err)
	}
	if got, err := key.apply("abcd"); fault.ClassOf(err) != fault.Unsupported {
		t.Errorf("a key that is too long became %q, with %v", got, err)
	}
}

func TestTheTextOfADoubleReadsBackAsTheSameNumber(t *testing.T) {
	toText, random := newChange("DOUBLE", "STRING"), rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		x := math.Ldexp(float64(random.Int64()>>random.IntN(63)), random.IntN(200)-130)
		if text := must(toText.apply(fmt.Sprint(x))); must(strconv.ParseFloat(text, 64)) != x {
			t.Fatalf("%v became %s", x, text)
		}
	}
}
