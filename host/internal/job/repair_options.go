package job

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"maintd/host/internal/fault"
	"maintd/host/internal/formattable"
	"maintd/host/internal/text"
)

// The options of the jobs on format tables. But for the mode, a table may set them too.
const (
	OptionRepairMode        = "mode"
	OptionCollectStatistics = "format-table.repair.collect-statistics"
	OptionParallelism       = "format-table.statistics.parallelism"
	OptionListParallelism   = "format-table.scan.list-parallelism"
)

const defaultParallelism, defaultListParallelism = 8, 64

// RepairOptionDefaults says what holds where neither a rule nor the table sets an option.
var RepairOptionDefaults = map[string]string{
	OptionRepairMode: "add", OptionCollectStatistics: "false",
	OptionParallelism: fmt.Sprint(defaultParallelism), OptionListParallelism: fmt.Sprint(defaultListParallelism),
}

// RepairOptions are a rule's or a command's. Each zero value leaves the choice to the table.
type RepairOptions struct {
	mode                         string
	collect                      *bool
	parallelism, listParallelism int
}

// RepairOptionNames lists the options that ParseRepairOptions takes.
func RepairOptionNames() []string { return slices.Sorted(maps.Keys(RepairOptionDefaults)) }

// ParseRepairOptions checks options.
func ParseRepairOptions(values map[string]string) (o RepairOptions, err error) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		switch value := values[name]; name {
		case OptionRepairMode:
			if o.mode = value; value != "add" && value != "drop" && value != "sync" {
				err = fmt.Errorf("%q is not add, drop or sync", value)
			}
		case OptionCollectStatistics:
			o.collect = new(bool)
			*o.collect, err = text.ParseBool(value)
		case OptionParallelism:
			o.parallelism, err = text.ParseCount(value, formattable.MaxParallelism)
		case OptionListParallelism:
			o.listParallelism, err = text.ParseCount(value, formattable.MaxParallelism)
		default:
			return o, fault.Usagef("repair has no option %q; it has %q", name, RepairOptionNames())
		}
		if err != nil {
			return o, fault.Usagef("option %s: %w", name, err)
		}
	}
	return o, nil
}

func (o RepairOptions) on(t *formattable.Table) (options formattable.RepairOptions, _ error) {
	options.Add, options.Drop = o.mode != "drop", o.mode == "drop" || o.mode == "sync"
	var errs [3]error
	if o.collect != nil {
		options.Measure = *o.collect
	} else {
		options.Measure, errs[0] = t.Bool(OptionCollectStatistics, false)
	}
	options.Parallelism, errs[1] = parallelismOn(t, o.parallelism, OptionParallelism, defaultParallelism)
	options.ListParallelism, errs[2] = parallelismOn(t, o.listParallelism, OptionListParallelism, defaultListParallelism)
	return options, errors.Join(errs[:]...)
}

func parallelismOn(t *formattable.Table, asked int, key string, fallback int) (int, error) {
	if asked > 0 {
		return asked, nil
	}
	return t.Parallelism(key, fallback)
}
