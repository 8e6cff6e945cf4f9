package joblist

import (
	"testing"

	"maintd/host/internal/job"
)

func TestEveryDefinitionIsSound(t *testing.T) {
	for _, d := range All() {
		if d.Deletes && d.ByDefault {
			t.Errorf("%s deletes, and runs under a rule that does not name it", d.Name)
		}
		if _, hasDryRun := d.Options.Find(job.DryRunOption); d.Deletes && !hasDryRun {
			t.Errorf("%s deletes, and has no dry run", d.Name)
		}
		names := map[string]bool{}
		for _, spec := range d.Options {
			if names[spec.Name] || spec.Help == "" {
				t.Errorf("%s: the option %s is declared twice, or has no help", d.Name, spec.Name)
			}
			names[spec.Name] = true
			if err := spec.Check(spec.Default); spec.Default != "" && err != nil {
				t.Errorf("%s: the default is refused: %v", d.Name, err)
			}
			if _, hasTarget := d.Options.Find(spec.Bare); spec.Bare != "" && !hasTarget {
				t.Errorf("%s: --%s with no value stands for %s, which is no option", d.Name, spec.Flag, spec.Bare)
			}
		}
	}
}
