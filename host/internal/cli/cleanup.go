package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"maintd/host/internal/api"
	"maintd/host/internal/job"
	"maintd/host/internal/text"
)

// removalFlags registers what expire and orphans share.
func removalFlags(flags *pflag.FlagSet, dryRun *bool) {
	flags.BoolVar(dryRun, "dry-run", false, "list every file that would go, and change nothing")
	flags.Bool("no-trash", false, "delete at once; nothing can be restored")
	flags.String("trash-grace", "", "keep the removed files for this `DURATION` (default 3d)")
	flags.String("trash-in", "", "keep the trash in this `FOLDER`: table, or data for the table's data/ (default table)")
	flags.String("parallelism", "", "make `N` storage requests at a time (default 16)")
}

// givenOptions turns the flags that were given into the job's options of the same names.
func givenOptions(flags *pflag.FlagSet, known map[string]string) (asked api.Request) {
	flags.Visit(func(flag *pflag.Flag) {
		if _, ok := known[flag.Name]; ok || flag.Name == "no-trash" {
			asked.Options = append(asked.Options, optionOf(flag))
		}
	})
	return asked
}

func optionOf(flag *pflag.Flag) string {
	if flag.Name == "no-trash" {
		return fmt.Sprintf("trash=%t", flag.Value.String() != "true")
	}
	return flag.Name + "=" + flag.Value.String()
}

// printDryRun streams the files, of which there can be millions, ahead of the rest.
func (a *app) printDryRun(result any, cleanup *job.Cleanup, describe func(*page)) error {
	out := bufio.NewWriter(a.stdout)
	if !a.json {
		for file := range cleanup.AllFiles() {
			_, _ = fmt.Fprintf(out, "%10s  %s  (%s)\n", text.Size(file.Size), text.Printable(file.Path), file.Reason)
		}
		var p page
		describe(&p)
		_, _ = out.WriteString(p.String())
		return out.Flush()
	}
	var keys map[string]json.RawMessage
	rest, err := json.Marshal(result)
	if err == nil {
		err = json.Unmarshal(rest, &keys)
	}
	if delete(keys, "files"); err == nil {
		rest, err = json.MarshalIndent(keys, "", "  ")
	}
	if err != nil {
		return err
	}
	_, _ = out.WriteString("{\n  \"files\": [")
	before, end := "\n    ", "],"
	for file := range cleanup.AllFiles() {
		line, err := json.Marshal(file)
		if err != nil {
			return err
		}
		_, _ = fmt.Fprintf(out, "%s%s", before, line)
		before, end = ",\n    ", "\n  ],"
	}
	_, _ = fmt.Fprintf(out, "%s%s\n", end, rest[1:])
	return out.Flush()
}

// cleanup prints what follows the first line of an expiry or a sweep.
func (p *page) cleanup(result *job.Cleanup) {
	finished, purged := "finished", "purged"
	if result.DryRun {
		finished, purged = "would finish", "would purge"
	}
	for _, id := range result.Resumed {
		p.line("%s the interrupted run %s", finished, id)
	}
	if result.PurgeAfter != nil {
		p.line("in the trash until %s; to undo: maintd restore %s --run %s", result.PurgeAfter.Format(time.RFC3339), result.Table, *result.RunID)
	}
	if result.Purged.Runs > 0 {
		p.line("%s %s from the trash: %s (%s)", purged, text.Count(result.Purged.Runs, "earlier run"), text.Count(result.Purged.Files, "file"), text.Size(result.Purged.Bytes))
	}
	p.skippedLocations(result.Skipped)
}
