package commit

import (
	"strings"
	"testing"

	"maintd/host/internal/format/paimon/tableschema"
)

func TestExternalRootsFollowTheStrategy(t *testing.T) {
	for strategy, want := range map[string]string{"none": "/t/dir/data-", "specific-fs": "file:///b/dir/data-"} {
		paths, err := NewOutputPaths("/t", tableschema.Options{
			"data-file.external-paths": "s3://a, file:///b/", "data-file.external-paths.strategy": strategy, "data-file.external-paths.specific-fs": "FILE",
		})
		if err != nil {
			t.Fatal(err)
		}
		if location := paths.Locator("dir")(0); !strings.HasPrefix(location, want) || (paths.ExternalPath(location) == nil) != (strategy == "none") {
			t.Errorf("%s gives %s", strategy, location)
		}
	}
}
