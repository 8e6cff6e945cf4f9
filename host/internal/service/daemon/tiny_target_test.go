package daemon

import (
	"strings"
	"testing"

	"maintd/host/internal/service/api"
)

func TestATableWithATargetOfAFewBytesIsFailing(t *testing.T) {
	for _, format := range []string{"iceberg", "paimon"} {
		t.Run(format, func(t *testing.T) {
			f := newFixture(t, format)
			f.add("t", 3)
			f.configure("options.binpack.target-file-size-bytes = 16")
			d := f.start()
			expect(t, "the jobs", d.cycle(), "t failed")
			shown := d.shown("t")
			expect(t, "the state", shown.State, api.Failing)
			if !strings.Contains(shown.Why, "target-file-size-bytes") {
				t.Errorf("the reason is %q; want it to name the option", shown.Why)
			}
			expect(t, "live files", len(f.live("t")), 3)
		})
	}
}
