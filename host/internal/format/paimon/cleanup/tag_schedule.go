package cleanup

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/javatime"
	"maintd/host/internal/format/paimon/autotag"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/tableschema"
)

const (
	tagModeOption         = "tag.automatic-creation"
	processTimeZoneOption = "sink.process-time-zone"
)

// readTagSchedule returns nil if the table's tags do not follow periods.
func readTagSchedule(options tableschema.Options) (*autotag.Schedule, error) {
	schedule, zoneOption := &autotag.Schedule{Complete: options.Bool("tag.automatic-completion", false)}, processTimeZoneOption
	switch mode := options.Word(tagModeOption, "none"); mode {
	case "none", "batch":
		return nil, nil
	case "watermark":
		schedule.ByWatermark, zoneOption = true, "sink.watermark-time-zone"
	case "process-time":
	default:
		return nil, fault.Unsupportedf("%s=%q is not supported, only process-time, watermark, batch and none", tagModeOption, mode)
	}
	var err error
	if schedule.Zone, err = readZoneOption(options, zoneOption); err != nil {
		return nil, err
	}
	if schedule.Period, schedule.Layout, err = readTagPeriod(options); err != nil {
		return nil, err
	}
	numbers := options.Numbers()
	schedule.Delay = numbers.Duration("tag.creation-delay", 0)
	if schedule.Delay >= schedule.Period {
		return nil, fmt.Errorf("the table option tag.creation-delay is %s; set it to less than the period, which is %s",
			schedule.Delay, schedule.Period)
	}
	return schedule, numbers.Err()
}

func readZoneOption(options tableschema.Options, key string) (*time.Location, error) {
	zone, err := javatime.ParseZone(options.Text(key, "UTC"))
	if err != nil {
		return nil, fmt.Errorf("the table option %s: %w", key, err)
	}
	return zone, nil
}

var tagLayouts = map[string]struct{ daily, hourly string }{
	"with_dashes":               {"2006-01-02", "2006-01-02 15"},
	"without_dashes":            {"20060102", "20060102 15"},
	"without_dashes_and_spaces": {"20060102", "2006010215"},
}

func readTagPeriod(options tableschema.Options) (length time.Duration, layout string, err error) {
	const customOption = "tag.creation-period-duration"
	if _, isCustom := options[customOption]; isCustom {
		numbers := options.Numbers()
		length = numbers.Duration(customOption, time.Hour)
		if length < time.Millisecond {
			return 0, "", fmt.Errorf("the table option %s is %s; set it to 1 ms or more", customOption, length)
		}
		return length, "200601021504", numbers.Err()
	}
	formatter := options.Word("tag.period-formatter", "with_dashes")
	layouts, known := tagLayouts[formatter]
	if !known {
		return 0, "", fault.Unsupportedf("tag.period-formatter=%q is not supported", formatter)
	}
	switch period := options.Word("tag.creation-period", "daily"); period {
	case "daily":
		return 24 * time.Hour, layouts.daily, nil
	case "hourly":
		return time.Hour, layouts.hourly, nil
	case "two-hours":
		return 2 * time.Hour, tagLayouts["with_dashes"].hourly, nil // Java ignores the formatter here
	default:
		return 0, "", fault.Unsupportedf("tag.creation-period=%q is not supported, only daily, hourly and two-hours", period)
	}
}

// automaticTags returns the tags that are named after a period, from the earliest period on.
func automaticTags(schedule *autotag.Schedule, tags []meta.Tag) []meta.Tag {
	periods := map[string]time.Time{}
	automatic := slices.DeleteFunc(slices.Clone(tags), func(t meta.Tag) bool {
		start, isAutomatic := schedule.PeriodOf(t.Name)
		periods[t.Name] = start
		return !isAutomatic
	})
	slices.SortFunc(automatic, func(a, b meta.Tag) int {
		return cmp.Or(periods[a.Name].Compare(periods[b.Name]), cmp.Compare(a.ID, b.ID))
	})
	return automatic
}

// newestAutomaticTag is the only record of how far tagging has got. Without one, its
// name is empty and its id is 0.
func newestAutomaticTag(schedule *autotag.Schedule, tags []meta.Tag) meta.Tag {
	if automatic := automaticTags(schedule, tags); len(automatic) > 0 {
		return automatic[len(automatic)-1]
	}
	return meta.Tag{Snapshot: &meta.Snapshot{}}
}

// awaitedTags returns the tags that a writer would make of some snapshots, given ascending.
func awaitedTags(schedule *autotag.Schedule, snapshots []*meta.Snapshot, tags []meta.Tag) (awaited []meta.Tag) {
	taken, tagged := map[string]bool{}, map[int64]bool{}
	for _, t := range automaticTags(schedule, tags) {
		taken[t.Name], tagged[t.ID] = true, true
	}
	newest := newestAutomaticTag(schedule, tags)
	cursor := schedule.After(newest.Name)
	for _, s := range snapshots {
		if s.ID <= newest.ID {
			continue
		}
		if name, due := cursor.Advance(s.TimeMillis, s.Watermark); due && !taken[name] && !tagged[s.ID] {
			awaited, taken[name] = append(awaited, meta.Tag{Snapshot: s, Name: name}), true
		}
	}
	return awaited
}
