package compact

import (
	"context"

	"maintd/host/internal/format/iceberg/dating"
	"maintd/host/internal/table"
)

var _ table.DeleteDater = compactable{}

// DateDeletes also notes each date in its delete file, for the names of those that will take it in.
func (c compactable) DateDeletes(ctx context.Context, saved []byte) (table.DeleteDates, error) {
	dates := table.DeleteDates{}
	if len(c.Deletes.All) == 0 {
		return dates, nil
	}
	dater := dating.New(c.Scan, dating.LedgerIn(saved))
	dater.TakeScanned()
	if err := dater.Run(ctx); err != nil {
		return nil, err
	}
	for _, d := range c.Deletes.All {
		d.Date = dater.Of(d)
	}
	finder := c.Deletes.NewDateFinder()
	for _, unit := range c.Units() {
		for _, f := range unit.Files {
			if f.DeleteFiles > 0 {
				own, shared := finder.Oldest(f)
				dates[f] = table.DeleteDate{Held: own.Time(), Shared: shared.Time()}
			}
		}
	}
	return dates, nil
}
