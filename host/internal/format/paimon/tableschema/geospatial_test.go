package tableschema

import "testing"

func TestGeospatialTypesKeepTheSpellingOfTheirCRS(t *testing.T) {
	for declared, want := range map[string]string{
		"GEOMETRY":                          "geometry(OGC:CRS84)",
		"geometry(srid:3857) NOT NULL":      "geometry(srid:3857)",
		"GEOGRAPHY(EPSG:4269)":              "geography(EPSG:4269, spherical)",
		"GEOGRAPHY('It''s (a, b)', KARNEY)": "geography(It's (a, b), karney)",
		"GEOGRAPHY(OGC:CRS84, straight)":    "GEOGRAPHY(OGC:CRS84, STRAIGHT)", // opaque
	} {
		s, err := parseColumn(declared)
		if err != nil {
			t.Fatalf("%s: %v", declared, err)
		}
		if got := s.Columns[0].Type.String(); got != want {
			t.Errorf("%s is read as %s, want %s", declared, got, want)
		}
	}
}
