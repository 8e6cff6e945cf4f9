package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/page"
	"maintd/host/internal/service/config"
)

type listedTable struct {
	Name     string `json:"name"`
	Catalog  string `json:"catalog"`
	Database string `json:"database"`
	Table    string `json:"table"`
	Format   string `json:"format"`
}

// skippedNamespace is one that the account may not list.
type skippedNamespace struct {
	Name  string `json:"name"`
	Error string `json:"error"`
}

func (a *app) tablesCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "tables [PATTERN]",
		Short:             "List the tables of the configured catalogs",
		Example:           "  maintd tables 'lake.events.*'",
		Args:              cobra.MaximumNArgs(1),
		Annotations:       goesWithServer(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.runConfigured(func(ctx context.Context, args []string) error {
			if a.server != "" {
				return a.watchedTables(ctx, append(args, "*")[0])
			}
			if len(a.config.Catalogs) == 0 {
				return fault.Usagef("no catalog is configured; add [catalogs.NAME] to maintd.toml, or give a table's folder to `maintd inspect`")
			}
			tables, skipped, err := a.listTables(ctx, append(args, "*")[0])
			if err != nil {
				return err
			}
			for _, namespace := range skipped {
				a.log.Warn("skipped a namespace that the account may not list", "namespace", namespace.Name, "error", namespace.Error)
			}
			return a.print(map[string]any{"tables": tables, "skipped_namespaces": skipped}, func(p *page.Page) {
				rows := make([][]any, len(tables))
				for i, t := range tables {
					rows[i] = []any{t.Name, t.Format}
				}
				p.Table([]any{"table", "format"}, rows)
			})
		}),
	}
}

// listTables lists the tables that a pattern matches, or that are in the
// catalog or database that it names.
func (a *app) listTables(ctx context.Context, glob string) ([]listedTable, []skippedNamespace, error) {
	names := a.setup.Catalogs.Names()
	if first, _, _ := strings.Cut(glob, "."); !strings.ContainsAny(first, "*?") {
		names = []string{first}
	}
	wanted := config.Within(glob)
	named := a.config.NamedTables()
	if !strings.ContainsAny(glob, "*?") {
		named = append(named, glob)
	}
	tables, skipped := []listedTable{}, []skippedNamespace{}
	for _, catalogName := range names {
		reaches := func(namespace string) bool {
			prefix := catalogName + "." + namespace + "."
			return config.CanMatchBelow(glob, prefix) || config.CanMatchBelow(glob+".*", prefix)
		}
		if _, err := a.setup.Catalogs.Open(ctx, catalogName); err != nil {
			return nil, nil, err
		}
		listing, err := a.setup.Catalogs.List(ctx, catalogName, reaches, named)
		if err != nil {
			return nil, nil, fmt.Errorf("catalog %s: %w", catalogName, err)
		}
		for _, denial := range listing.Denials {
			skipped = append(skipped, skippedNamespace{catalogName + "." + denial.Name, denial.Err.Error()})
		}
		for _, id := range listing.Tables {
			if name := catalogName + "." + id.String(); wanted.MatchString(name) {
				tables = append(tables, listedTable{name, catalogName, id.Database, id.Table, a.config.Catalogs[catalogName].Format})
			}
		}
	}
	slices.SortFunc(tables, func(a, b listedTable) int { return strings.Compare(a.Name, b.Name) })
	return tables, skipped, nil
}

// tableCommand makes a command whose one argument is a table.
func (a *app) tableCommand(name, short string, do func(ctx context.Context, reference string) error) *cobra.Command {
	return &cobra.Command{
		Use:   name + " TABLE",
		Short: short,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("%s takes one table, as catalog.database.table or by its folder, but got %d arguments", name, len(args))
			}
			return nil
		},
		ValidArgsFunction: a.completeTable,
		RunE:              a.runConfigured(func(ctx context.Context, args []string) error { return do(ctx, args[0]) }),
	}
}

// completeTable offers table names, and falls back to the shell's paths.
func (a *app) completeTable(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	if strings.Contains(typed, "/") || a.configure() != nil {
		return nil, cobra.ShellCompDirectiveDefault
	}
	ctx, cancel := context.WithTimeout(command.Context(), 3*time.Second)
	defer cancel()
	tables, _, _ := a.listTables(ctx, typed+"*")
	names := make([]string, len(tables))
	for i, t := range tables {
		names[i] = t.Name
	}
	return names, cobra.ShellCompDirectiveDefault
}
