package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/page"
	"maintd/host/internal/base/text"
	"maintd/host/internal/cli/demo"
	"maintd/host/internal/job"
	"maintd/host/internal/job/compact"
	"maintd/host/internal/job/inspect"
	"maintd/host/internal/plugin/strategy"
	"maintd/host/internal/service/catalogs"
	"maintd/host/internal/service/config"
	"maintd/host/internal/store"
)

type demoTable struct {
	Format     string          `json:"format"`
	Location   string          `json:"location"`
	Before     *inspect.Health `json:"before"`
	Compaction *compact.Result `json:"compaction"`
	After      *inspect.Health `json:"after"`
}

func (a *app) demoCommand() *cobra.Command {
	var planner, dir string
	command := &cobra.Command{
		Use:   "demo",
		Short: "Make a fragmented table of each format in a scratch folder, and compact them",
		Args:  cobra.NoArgs,
		RunE:  a.run(func(ctx context.Context, _ []string) error { return a.demo(ctx, dir, planner) }),
	}
	command.Flags().StringVar(&planner, "planner", strategy.AppendPlanner, "a built-in planner's `NAME`, or a .wasm file")
	command.Flags().StringVar(&dir, "dir", "", "keep the tables in this new or empty `FOLDER` (default a temporary one, removed afterwards)")
	_ = command.MarkFlagFilename("planner", "wasm")
	_ = command.MarkFlagDirname("dir")
	return command
}

func (a *app) demo(ctx context.Context, dir, planner string) (err error) {
	keep := dir != ""
	if dir, err = demoFolder(dir); err != nil {
		return err
	}
	if !keep {
		defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	}
	// The user's configuration is left out, so the demo reaches no real catalog.
	a.use(config.Defaults(dir))

	var tables []demoTable
	for _, format := range slices.Sorted(maps.Keys(catalogs.Formats())) {
		shown := demoTable{Format: format, Location: filepath.Join(dir, format, "orders")}
		if err := a.demoOn(ctx, &shown, planner); err != nil {
			return fmt.Errorf("%s demo table: %w", format, err)
		}
		tables = append(tables, shown)
	}
	return a.print(map[string]any{"planner": planner, "tables": tables}, func(p *page.Page) {
		p.Line("Two tables of orders, written in many small commits and compacted by %s:", planner)
		p.Line("")
		describeDemo(p, tables)
		p.Line("")
		if keep {
			p.Line("Next, try: maintd inspect %s", tables[0].Location)
		} else {
			p.Line("To keep the tables and look at them, run: maintd demo --dir FOLDER")
		}
	})
}

func demoFolder(dir string) (string, error) {
	if dir == "" {
		return os.MkdirTemp("", "maintd-demo-")
	}
	entries, err := os.ReadDir(dir)
	if len(entries) > 0 || (err != nil && !errors.Is(err, os.ErrNotExist)) {
		return "", fault.Usagef("--dir: %s is in use; give a new or empty folder", dir)
	}
	return filepath.Abs(dir)
}

func (a *app) demoOn(ctx context.Context, shown *demoTable, planner string) error {
	files := store.New(nil)
	a.closers = append(a.closers, files)
	if err := demo.Create(ctx, catalogs.Formats()[shown.Format], files, shown.Location); err != nil {
		return err
	}
	request := job.Request{Table: shown.Location, Flags: map[string]string{job.PlannerOption: planner}}
	var results []job.Result
	for _, definition := range []*job.Definition{inspect.Job, compact.Job, inspect.Job} {
		result, err := a.execute(ctx, a.setup.NewExecutor(version), definition, request)
		if err != nil {
			return err
		}
		results = append(results, result)
	}
	shown.Before, shown.Compaction, shown.After = results[0].(*inspect.Health), results[1].(*compact.Result), results[2].(*inspect.Health)
	return nil
}

func describeDemo(p *page.Page, tables []demoTable) {
	var rows [][]any
	for _, t := range tables {
		rows = append(rows,
			[]any{t.Format, "before", t.Before.Files, text.Size(t.Before.Bytes), t.Before.Rows},
			[]any{"", "after", t.After.Files, text.Size(t.After.Bytes), t.After.Rows})
	}
	p.Table([]any{"format", "", "files", "size", "rows"}, rows)
}
