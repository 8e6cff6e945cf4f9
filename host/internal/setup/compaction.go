package setup

import (
	"cmp"
	"context"
	"strconv"

	"maintd/host/internal/api"
	"maintd/host/internal/catalogs"
	"maintd/host/internal/fault"
	"maintd/host/internal/filter"
	"maintd/host/internal/job"
	"maintd/host/internal/strategy"
	"maintd/host/internal/table"
)

// Branch returns the branch that a request works on.
func (s *Setup) Branch(tableName string, asked api.Request) string {
	return cmp.Or(asked.Branch, s.Config.RuleFor(tableName).Branch)
}

// Planner returns the planner for a request: its own, the rule's, or the one
// that suits the table.
func (s *Setup) Planner(ctx context.Context, t catalogs.Resolved, asked api.Request) (*strategy.Plugin, error) {
	name := cmp.Or(asked.Planner, s.Config.RuleFor(t.Name).Planner)
	if keyed, ok := t.Table.(table.Keyed); ok && name == "" {
		hasKey, err := keyed.HasPrimaryKey(ctx, s.Branch(t.Name, asked))
		if err != nil {
			return nil, err
		} else if hasKey {
			name = KeyedPlanner
		}
	}
	return s.Plugin(ctx, cmp.Or(name, AppendPlanner))
}

// Compaction checks a request and completes it from the table's rule.
func (s *Setup) Compaction(ctx context.Context, t catalogs.Resolved, asked api.Request) (job.CompactRequest, error) {
	request, err := parseSelection(asked)
	if err != nil {
		return request, err
	}
	request.Branch = s.Branch(t.Name, asked)
	planner, err := s.Planner(ctx, t, asked)
	if err != nil {
		return request, err
	}
	flags, err := sortOptions(asked.Options, planner)
	if err == nil {
		err = chooseOptions(&request, planner, s.Config.RuleFor(t.Name), flags)
	}
	return request, err
}

// Shadow returns the shadow planner of a table's rule, or nil.
func (s *Setup) Shadow(ctx context.Context, tableName string) (*job.ShadowRequest, error) {
	rule := s.Config.RuleFor(tableName)
	if rule.ShadowPlanner == "" {
		return nil, nil
	}
	planner, err := s.Plugin(ctx, rule.ShadowPlanner)
	if err != nil {
		return nil, err
	}
	return &job.ShadowRequest{Planner: planner, Options: rule.Options[OptionsName(planner)]}, nil
}

func parseSelection(asked api.Request) (request job.CompactRequest, err error) {
	request.Full = asked.Full
	if asked.Partitions != nil {
		if request.Partitions, err = filter.ParsePartitions(*asked.Partitions); err != nil {
			return request, err
		}
	}
	if asked.CaseSensitive && asked.Where == nil {
		return request, fault.Usagef("--case-sensitive applies only to --where; give both, or neither")
	}
	if asked.Where != nil {
		if request.Where, err = filter.ParseWhere(*asked.Where, asked.CaseSensitive); err != nil {
			return request, err
		}
	}
	if asked.Snapshot != nil {
		id, err := strconv.ParseInt(*asked.Snapshot, 10, 64)
		if err != nil {
			return request, fault.Usagef("--snapshot: %q is not a snapshot id; give its number", *asked.Snapshot)
		}
		request.SnapshotID = &id
	}
	switch sorts := asked.SortByTable || asked.Sort != nil; {
	case asked.SortByTable && asked.Sort != nil:
		return request, fault.Usagef("give sort_by_table or sort, not both")
	case sorts && asked.ZOrder != nil:
		return request, fault.Usagef("give --sort or --zorder, not both")
	case sorts:
		request.Sort = &job.Sort{Columns: asked.Sort}
	case asked.ZOrder != nil:
		request.Sort = &job.Sort{ZOrder: true, Columns: asked.ZOrder}
	}
	return request, nil
}
