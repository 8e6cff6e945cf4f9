package cli

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"maintd/host/internal/api"
	"maintd/host/internal/fault"
	"maintd/host/internal/job"
)

// remoteJob is a command that --server has the daemon run, with its flags as the job's options.
type remoteJob struct {
	follow   func(ctx context.Context, a *app, asked api.Request, table string) error
	describe func(*page, json.RawMessage)
}

var remoteJobs = map[string]remoteJob{
	api.CompactManifests: printedBy((*page).manifestsCompacted),
	api.Repair:           printedBy((*page).repaired),
	api.Expire:           printedBy((*page).expired),
	api.Orphans:          printedBy((*page).swept),
	api.ExpirePartitions: printedBy((*page).partitionsExpired),
	api.Tags:             printedBy((*page).tagged),
	api.Check:            printedBy((*page).checked),
}

func printedBy[T any](describe func(*page, *T)) remoteJob {
	return remoteJob{
		follow: func(ctx context.Context, a *app, asked api.Request, table string) error {
			return followJob(ctx, a, asked, asked.Job, table, nil, describe)
		},
		describe: func(p *page, stored json.RawMessage) {
			if result := new(T); json.Unmarshal(stored, result) == nil {
				describe(p, result)
			}
		},
	}
}

// allowServer lets a command that is one of remoteJobs take --server.
func (a *app) allowServer(command *cobra.Command) {
	remote, ok := remoteJobs[command.Name()]
	if !ok {
		return
	}
	local := command.RunE
	sent := a.runConfigured(func(ctx context.Context, args []string) error {
		asked, err := requestOf(command)
		if err != nil {
			return err
		}
		return remote.follow(ctx, a, asked, args[0])
	})
	command.RunE = func(command *cobra.Command, args []string) error {
		if a.server == "" {
			return local(command, args)
		}
		return sent(command, args)
	}
}

func requestOf(command *cobra.Command) (asked api.Request, err error) {
	asked.Job = command.Name()
	command.LocalNonPersistentFlags().VisitAll(func(flag *pflag.Flag) {
		switch {
		case !flag.Changed:
		case slices.Contains([]string{"dry-run", "drop-missing", "memory-limit"}, flag.Name):
			err = fault.Usagef("--%s does not go with --server; leave one of them out", flag.Name)
		case flag.Name == "branch":
			asked.Branch = flag.Value.String()
		case asked.Job == api.Repair:
			asked.Options = append(asked.Options, repairOptionOf[flag.Name]+"="+flag.Value.String())
		default:
			asked.Options = append(asked.Options, optionOf(flag))
		}
	})
	return asked, err
}

var repairOptionOf = map[string]string{"mode": job.OptionRepairMode, "collect-statistics": job.OptionCollectStatistics, "parallelism": job.OptionParallelism}
