package option_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/option"
)

type shared struct {
	Trash bool `option:"trash" default:"true" flag:"no-trash" help:"use the trash"`
}

type sample struct {
	shared
	Age     time.Duration `option:"older-than" default:"3d" help:"the age"`
	Keep    *int          `option:"retain-last" max:"9" hint:"keep one" unset:"the table's" help:"the count"`
	Threads int           `option:"a.threads" flag:"threads" default:"8" max:"100" property:"true" help:"the threads"`
	Ratio   float64       `option:"ratio" min:"0" max:"1" help:"the share"`
	Memory  option.Size   `option:"memory" help:"the memory"`
	Mode    string        `option:"mode" choices:"add,drop" help:"the mode"`
	Columns []string      `option:"columns" rule:"-" local:"true" help:"the columns"`
}

func (s *sample) Validate() error {
	if s.Mode == "drop" && !s.Trash {
		return errors.New("drop needs the trash")
	}
	return nil
}

func TestValuesAndDefaultsReachTheirFields(t *testing.T) {
	got, err := option.Decode[sample](map[string]string{
		"retain-last": " 2", "ratio": "0", "memory": "1KiB", "mode": "add", "columns": option.JoinList([]string{`a,"b"`, " c"}),
	})
	want := sample{shared{true}, 72 * time.Hour, new(2), 8, 0, 1024, "add", []string{`a,"b"`, " c"}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v and %v, want %+v", got, err, want)
	}
}

func TestAnEmptyListIsNotAnAbsentOne(t *testing.T) {
	absent, _ := option.Decode[sample](nil)
	empty, _ := option.Decode[sample](map[string]string{"columns": option.JoinList(nil)})
	if absent.Columns != nil || empty.Columns == nil {
		t.Errorf("got %#v when absent and %#v when empty, want nil and an empty list", absent.Columns, empty.Columns)
	}
}

func TestABadValueIsRefusedByName(t *testing.T) {
	for given, want := range map[string]string{
		"retain-last=0": "from 1 to 9; keep one", "retain-last=10": "retain-last", "ratio=NaN": "from 0 to 1", "ratio=1.5": "ratio",
		"older-than=1M": "ambiguous", "older-than=": "older-than", "memory=0": "more than zero", "mode=sync": "add, drop",
		"trash=yes": "neither true nor false", "columns=a\nb": "columns", "older=1d": `no option "older"`,
	} {
		name, value, _ := strings.Cut(given, "=")
		_, err := option.Decode[sample](map[string]string{name: value})
		if fault.ClassOf(err) != fault.Usage || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want a usage error with %q", given, err, want)
		}
	}
	if _, err := option.Decode[sample](map[string]string{"mode": "drop", "trash": "false"}); err == nil {
		t.Error("options that are wrong together were accepted")
	}
}

func TestOneFieldGivesAFlagARuleKeyAndAnHTTPKey(t *testing.T) {
	for name, want := range map[string][4]string{
		"older-than":  {"older-than", "options.demo.older-than", "older_than", "the age (default the rule's, else 3d)"},
		"trash":       {"no-trash", "options.demo.trash", "no_trash", "do not use the trash"},
		"a.threads":   {"threads", "options.demo.a.threads", "threads", "the threads (default the rule's, else the table's, else 8)"},
		"retain-last": {"retain-last", "options.demo.retain-last", "retain_last", "the count (default the rule's, else the table's)"},
		"columns":     {"columns", "", "", "the columns"},
	} {
		spec, _ := option.Of[sample]("demo").Find(name)
		if got := [4]string{spec.Flag, spec.RuleKey, spec.HTTPKey(), spec.FlagHelp()}; got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestAPropertyIsBroughtIntoRange(t *testing.T) {
	spec, _ := option.Of[sample]("demo").Find("a.threads")
	for property, want := range map[string]string{"-3": "1", " 7 ": "7", "5000": "100", "many": ""} {
		if got, err := spec.FromProperty(property); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q and %v, want %q", property, got, err, want)
		}
	}
}
