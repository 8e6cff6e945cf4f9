package table

import (
	"fmt"
	"maps"
	"slices"
)

// Incomplete is a metadata file that decodes, but lacks entries by the table's own account.
type Incomplete struct {
	Location, Detail string
}

func (e *Incomplete) Error() string {
	return fmt.Sprintf("%s is incomplete: %s; bring the file back from a backup, or roll the table back to before it. "+
		"If the table is right as it reads now, `maintd check --drop-missing --accept-loss` makes its metadata agree, and `maintd expire` can then remove the older snapshots", e.Location, e.Detail)
}

// Damage is the finding as a check reports it.
func (e *Incomplete) Damage() Damage {
	return Damage{Code: "incomplete_file", Location: e.Location, Detail: e.Detail}
}

// ManifestTotals is what a manifest adds to a table's totals, or what the totals lack.
type ManifestTotals struct{ Files, Rows, Bytes int64 }

// SomeAddUpTo reports whether some of the manifests hold exactly what the totals lack. That
// tells lost manifests from a miscount beside the leftovers of failed commits. With too
// many to try, they may.
func SomeAddUpTo(manifests []ManifestTotals, lack ManifestTotals) bool {
	const maxSums = 1 << 18
	sums := map[ManifestTotals]bool{{}: true}
	for _, m := range manifests {
		for _, sum := range slices.Collect(maps.Keys(sums)) {
			next := ManifestTotals{sum.Files + m.Files, sum.Rows + m.Rows, sum.Bytes + m.Bytes}
			if next == lack || len(sums) > maxSums {
				return true
			}
			if next.Files <= lack.Files && next.Bytes <= lack.Bytes {
				sums[next] = true
			}
		}
	}
	return false
}
