package cli

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/page"
	"maintd/host/internal/base/text"
)

func (a *app) configCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "config",
		Short: "Work with the configuration file",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return errors.New("config needs a subcommand") },
	}
	command.AddCommand(&cobra.Command{
		Use:   "check",
		Short: "Check the file, load its plugins and check their options; no catalog is contacted",
		Args:  cobra.NoArgs,
		RunE:  a.runConfigured(func(ctx context.Context, _ []string) error { return a.checkConfig(ctx) }),
	}, a.tableCommand("explain", "Show each setting in force for a table, and where it comes from", a.explain))
	return command
}

func (a *app) checkConfig(ctx context.Context) error {
	c := a.config
	if c.Path == "" {
		return fault.Usagef("there is no configuration to check; pass --config, set MAINTD_CONFIG or create ./maintd.toml")
	}
	if err := a.setup.Check(ctx); err != nil {
		return err
	}
	passedOver := map[string][]string{}
	for name, catalog := range c.Catalogs {
		if len(catalog.PassedOver) > 0 {
			passedOver[name] = catalog.PassedOver
		}
	}
	result := map[string]any{
		"ok": true, "path": c.Path, "rules": len(c.Rules), "passed_over_properties": passedOver,
		"catalogs": append([]string{}, a.setup.Catalogs.Names()...),
		"plugins":  append([]string{}, slices.Sorted(maps.Keys(c.Plugins))...),
	}
	return a.print(result, func(p *page.Page) {
		p.Line("%s is valid: %s, %s, %s", c.Path,
			text.Count(len(c.Catalogs), "catalog"), text.Count(len(c.Plugins), "plugin"), text.Count(len(c.Rules), "rule"))
		for _, name := range slices.Sorted(maps.Keys(passedOver)) {
			p.Line("catalog %s: passed over, as they only tune another client: %s", name, strings.Join(passedOver[name], ", "))
		}
	})
}

func (a *app) explain(ctx context.Context, reference string) error {
	target, err := a.setup.Catalogs.Resolve(ctx, reference)
	if err != nil {
		return err
	}
	settings, err := a.setup.Explain(ctx, a.newExecutor(), target)
	if err != nil {
		return err
	}
	return a.print(map[string]any{"table": target.Name, "settings": settings}, func(p *page.Page) {
		rows := make([][]any, len(settings))
		for i, s := range settings {
			rows[i] = []any{s.Key, s.Value, s.Source}
		}
		p.Table([]any{"setting", "value", "from"}, rows)
	})
}
