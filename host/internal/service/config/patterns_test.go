package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyNamespacesThatARuleCanMatchAreWanted(t *testing.T) {
	for rules, want := range map[string]string{
		`{tables = "*"}`:                                          "a a.b ab é",
		`{tables = "lake.a.*"}`:                                   "a a.b",
		`{tables = "lake.a.t"}`:                                   "a",
		`{tables = "lake.a.b.t"}`:                                 "a a.b",
		`{tables = "lake.?.t"}`:                                   "a é",
		`{tables = "lake.*.t"}`:                                   "a a.b ab é",
		`{tables = "other.*"}`:                                    "",
		`{tables = "lake.*", enabled = false}`:                    "",
		`{tables = "*"}, {tables = "lake.a.*", enabled = false}`:  "ab é",
		`{tables = "*"}, {tables = "lake.a.t*", enabled = false}`: "a a.b ab é",
		`{tables = "*", enabled = false}, {tables = "lake.ab.*"}, {tables = "lake.é.t", enabled = true}`: "é",
	} {
		path := filepath.Join(t.TempDir(), "maintd.toml")
		source := "rules = [" + rules + "]\n" + `catalogs.lake = {format = "iceberg", warehouse = "w"}` + "\n" + `catalogs.other = {format = "iceberg", warehouse = "o"}`
		if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
			t.Fatal(err)
		}
		c, err := Load(path)
		if err != nil {
			t.Fatal(err)
		}
		var wanted []string
		for _, namespace := range []string{"a", "a.b", "ab", "é"} {
			if c.ManagesBelow("lake." + namespace + ".") {
				wanted = append(wanted, namespace)
			}
		}
		if got := strings.Join(wanted, " "); got != want {
			t.Errorf("%s: got %q, want %q", rules, got, want)
		}
	}
}
