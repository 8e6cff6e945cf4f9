package cleanup

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"maintd/host/internal/base/text"
	"maintd/host/internal/job"
	"maintd/host/internal/table"
)

// retention is how much history an order asks for. A rule may cover tables that its author
// has never seen, so its retention yields to a longer one of the table's. What a user asks
// for one table does not, unless the user says so.
func (o ExpireOptions) retention(settings job.Settings) table.Retention {
	yields := func(option string) bool {
		return !o.OverrideTable && (!settings.IsRequested(option) || settings.IsRequested("override-table"))
	}
	return table.Retention{
		OlderThan: o.OlderThan, AgeIsMinimum: yields("older-than"),
		RetainLast: o.RetainLast, CountIsMinimum: yields("retain-last"), WriterGrace: o.WriterGrace,
	}
}

// explainRetention sets the table's own retention beside that of the rules.
func explainRetention(ctx context.Context, run *job.Run, shown job.Settings) error {
	t, ok := run.Target.Table.(table.Table)
	if !ok {
		return nil
	}
	stated, err := t.StatedRetention(ctx)
	if err != nil {
		return err
	}
	options, err := job.OptionsOf[ExpireOptions](run.Order)
	asked := options.retention(run.Order.Options)
	shown["older-than"] = weigh(shown["older-than"], stated.Age, asked.OlderThan, asked.AgeIsMinimum, text.Duration)
	shown["retain-last"] = weigh(shown["retain-last"], stated.Count, asked.RetainLast, asked.CountIsMinimum, strconv.Itoa)
	return err
}

// weigh corrects a setting that shows the rule's value, or the default.
func weigh[T int | time.Duration](setting job.Setting, stated *table.Stated[T], asked *T, askedIsMinimum bool, spell func(T) string) job.Setting {
	switch {
	case stated == nil && asked == nil:
		setting.Value = "the format's default"
	case stated == nil:
	case asked == nil:
		setting.Value, setting.Source = spell(stated.Value), "the table's "+stated.Setting
	case stated.Beats(asked, askedIsMinimum):
		setting.Source = fmt.Sprintf("the table's %s; %s asks for %s", stated.Setting, setting.Source, setting.Value)
		setting.Value = spell(stated.Value)
	default:
		setting.Source += fmt.Sprintf("; the table's %s asks for %s", stated.Setting, spell(stated.Value))
	}
	return setting
}

// restoreHold says why a scheduled expiry must wait, or returns nil. It would take again,
// within minutes, the snapshots that a user has just brought back.
func (c *cleaner) restoreHold(ctx context.Context) (*table.Skip, error) {
	runs, _, err := c.trash.Runs(ctx)
	if err != nil {
		return nil, err
	}
	for _, run := range runs {
		if run.Job == expireJob && !run.Restored.IsZero() && !run.IsNeighbours() && run.PurgeAfter.After(time.Now()) {
			reason := fmt.Sprintf("run %s was restored, so scheduled expiry waits until %s; `maintd expire` does not wait", run.ID, run.PurgeAfter.Format(time.RFC3339))
			return &table.Skip{Code: "recently_restored", Reason: reason}, nil
		}
	}
	return nil, nil
}
