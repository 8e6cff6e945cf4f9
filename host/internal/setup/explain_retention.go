package setup

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"maintd/host/internal/api"
	"maintd/host/internal/catalogs"
	"maintd/host/internal/table"
	"maintd/host/internal/text"
)

// weighRetention sets the table's own retention beside that of the rules.
func (s *Setup) weighRetention(ctx context.Context, t catalogs.Resolved, settings []Setting) error {
	retainer, ok := t.Table.(table.Retainer)
	if !ok {
		return nil
	}
	stated, err := retainer.StatedRetention(ctx)
	if err != nil {
		return err
	}
	request, err := s.Expire(t, api.Request{})
	if err != nil {
		return err
	}
	asked := request.Options.Retention()
	for i := range settings {
		switch settings[i].Key {
		case "options.expire.older-than":
			weigh(&settings[i], stated.Age, asked.OlderThan, asked.AgeIsMinimum, text.Duration)
		case "options.expire.retain-last":
			weigh(&settings[i], stated.Count, asked.RetainLast, asked.CountIsMinimum, strconv.Itoa)
		}
	}
	return nil
}

// weigh changes a setting that shows the rule's value, or the default.
func weigh[T int | time.Duration](setting *Setting, stated *table.Stated[T], asked *T, askedIsMinimum bool, spell func(T) string) {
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
}
