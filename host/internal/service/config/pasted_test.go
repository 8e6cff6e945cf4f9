package config

import (
	"fmt"
	"strings"
	"testing"

	"maintd/host/internal/base/fault"
)

func TestCapitalsAreReadAsMeantButTextStaysAsItIs(t *testing.T) {
	c, err := load(t, "[catalogs.a] # it's\u00a0\nformat = \"Paimon\"\nwarehouse = '/a\u00a0b'\nproperties.user = \"\"\"\"\u00a0\"\"\"\n")
	if err != nil {
		t.Fatal(err)
	}
	if a := c.Catalogs["a"]; a.Format != "paimon" || a.Warehouse != "/a\u00a0b" || a.Properties["user"] != "\"\u00a0" {
		t.Errorf("%+v", a)
	}
}

func TestAnInvisibleCharacterIsNamedWithItsLineAndRemedy(t *testing.T) {
	space := []string{"no-break space (U+00A0)", "replace it with a plain space"}
	carriageReturn := []string{"carriage return (U+000D)", "save the file with LF or CRLF line endings"}
	for _, c := range []struct {
		source string
		line   int
		words  []string
	}{
		{"[limits]\n\u00a0threads = 1\n", 2, space},
		{"[limits]\n\u00a0\nthreads = 1\n", 2, space},
		{"[limits]\nthreads\u00a0= 1\n", 2, space},
		{"[limits]\nthreads =\u00a01\n", 2, space},
		{"[limits]\r\n\r\nthreads = 1\u00a0\r\n", 3, space},
		{"[limits]\u00a0# it's\n", 1, space},
		{"[[rules]]\njobs = [\n\u00a0'compact',\n]\n", 3, space},
		{strings.ReplaceAll(complete, "\n", "\r"), 1, carriageReturn},
		{"# all that follows\r[limits]\rthreads = 1\r", 1, carriageReturn},
		{"[limits]\nthreads = 1\rmemory = '1GiB'\n", 2, carriageReturn},
		{"[limits]\n\rthreads = 1\n", 2, carriageReturn},
		{"[limits]\r\nmemory = '1\u00a0GiB' x\r\n", 2, []string{`text goes in "quotes"`}}, // neither is at fault
	} {
		_, err := load(t, c.source)
		for _, want := range append([]string{fmt.Sprintf(".toml:%d:", c.line)}, c.words...) {
			if fault.ClassOf(err) != fault.Usage || !strings.Contains(err.Error(), want) {
				t.Errorf("%.60q: got %v, want a usage error with %q", c.source, err, want)
			}
		}
	}
}
