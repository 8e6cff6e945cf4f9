package tableschema

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func parseColumn(declaration string) (*Schema, error) {
	if !strings.HasPrefix(declaration, "{") {
		declaration = fmt.Sprintf("%q", declaration)
	}
	return Parse([]byte(`{"version":3,"fields":[{"id":2,"name":"c","type":` + declaration + `}]}`))
}

func withColumn(t *testing.T, declaration string) *Schema {
	t.Helper()
	s, err := parseColumn(declaration)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestTypesAreReadAsTheyAreStored(t *testing.T) {
	for declaration, want := range map[string]string{
		"BIGINT NOT NULL":                     "bigint",
		"DECIMAL(38, 10)":                     "decimal(38,10)",
		"CHAR(4)":                             "string",
		"BINARY(3)":                           "binary",
		"TIME(6)":                             "time(3)",
		"TIMESTAMP(9) WITH LOCAL TIME ZONE":   "timestamptz(9)",
		"BLOB":                                "BLOB",
		"DECIMAL(99, 0)":                      "DECIMAL(99, 0)",
		`{"type":"MULTISET","element":"INT"}`: "map<int, int>",
		`{"type":"VECTOR","element":"FLOAT"}`: "list<float>",
	} {
		if got := withColumn(t, declaration).Columns[0].Type.String(); got != want {
			t.Errorf("%s is %s, want %s", declaration, got, want)
		}
	}
}

func TestPartsOfListsAndMapsGetJavasIDs(t *testing.T) {
	parts := withColumn(t, `{"type":"MAP","key":"INT","value":{"type":"ARRAY","element":"INT"}}`).Columns[0].Type.Fields
	if got := [3]int{parts[0].ID, parts[1].ID, parts[1].Type.Fields[0].ID}; got != [3]int{536868862, 536872960, 536872961} {
		t.Errorf("the ids are %v", got)
	}
}

func TestNestingIsLimited(t *testing.T) {
	if _, err := parseColumn(strings.Repeat(`{"type":"ARRAY","element":`, 101) + `"INT"` + strings.Repeat("}", 101)); err == nil {
		t.Error("no error")
	}
}

func TestOldSchemasKeepTheirDefaults(t *testing.T) {
	for version, want := range map[string]string{``: "1 orc", `"version":2,`: "-1 orc", `"version":3,`: "-1 parquet"} {
		s, err := Parse([]byte(`{` + version + `"fields":[{"id":0,"name":"c","type":"INT"}]}`))
		if err != nil {
			t.Fatal(err)
		}
		if got := s.Options.Word("bucket", "-1") + " " + s.Options.Word("file.format", "parquet"); got != want {
			t.Errorf("%s gives %s, want %s", version, got, want)
		}
	}
}

func TestMalformedNumbersAreNamed(t *testing.T) {
	numbers := Options{"size": "2 mebibytes", "ratio": "1.5"}.Numbers()
	if size, ratio := numbers.Size("size", 0), numbers.Ratio("ratio", 0.7); size != 2<<20 || ratio != 0.7 {
		t.Errorf("got %d and %g", size, ratio)
	}
	if err := numbers.Err(); err == nil || !strings.Contains(err.Error(), `ratio is "1.5"`) {
		t.Errorf("got %v", err)
	}
}

func TestAFileKeepsWhatIsDeclared(t *testing.T) {
	const fields = `[{"id":0,"name":"c","type":{"type":"ROW NOT NULL","fields":[` +
		`{"id":1,"name":"x","type":"VARCHAR(3)","description":"d","defaultValue":"'a'"}]}}]`
	file, err := ParseFile([]byte(`{"version":3,"fields":` + fields + `}`))
	if err != nil {
		t.Fatal(err)
	}
	if got, err := json.Marshal(file.Fields); err != nil || string(got) != fields {
		t.Errorf("got %s and %v, want %s", got, err, fields)
	}
}

func TestOnlyACatalogRefusesWhatItCouldNotWriteBack(t *testing.T) {
	for _, field := range []string{`"type":{"type":"ARRAY","element":{"type":"TENSOR"}}`, `"defaultValue":5,"type":"INT"`} {
		data := []byte(`{"fields":[{"id":0,"name":"c",` + field + `}]}`)
		if _, err := Parse(data); err != nil {
			t.Errorf("%s: maintenance got %v, want no error", field, err)
		}
		if _, err := ParseFile(data); err == nil {
			t.Errorf("%s: the catalog got no error", field)
		}
	}
}

func TestAFieldOfARowNeedsItsID(t *testing.T) {
	_, err := parseColumn(`{"type":"ROW","fields":[{"name":"x","type":"INT"}]}`)
	if err == nil || !strings.Contains(err.Error(), "lacks its id") {
		t.Errorf("got %v, want an error about the id", err)
	}
}
