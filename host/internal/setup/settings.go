package setup

import (
	"context"
	"fmt"

	"maintd/host/internal/api"
	"maintd/host/internal/catalogs"
	"maintd/host/internal/config"
	"maintd/host/internal/strategy"
)

// Settings are all that the rules say about one job, for a process that has other rules.
// What they leave out is at its default.
type Settings struct {
	Branch  string                       `json:"branch"`
	Options map[string]map[string]string `json:"options"`
	// Planner and Shadow are set only for a compaction.
	Planner *PluginID `json:"planner"`
	Shadow  *PluginID `json:"shadow"`
}

// PluginID tells a plugin from another that goes by the same name elsewhere.
type PluginID struct {
	Name string `json:"name"`
	// Code is the hash of its file, or the name of the built-in strategy.
	Code string `json:"code"`
}

func idOf(plugin *strategy.Plugin) *PluginID {
	if hash := plugin.SHA256(); hash != "" {
		return &PluginID{plugin.Name(), "sha256 " + hash}
	}
	return &PluginID{plugin.Name(), "built-in " + plugin.Describe().Name}
}

// Settings resolves the rules for a request.
func (s *Setup) Settings(ctx context.Context, t catalogs.Resolved, asked api.Request) (*Settings, error) {
	rule := s.Config.RuleFor(t.Name)
	settings := &Settings{Branch: rule.Branch, Options: rule.Options}
	if asked.Job != api.Compact {
		return settings, nil
	}
	planner, err := s.Planner(ctx, t, asked)
	if err != nil {
		return nil, err
	}
	settings.Planner = idOf(planner)
	if rule.ShadowPlanner != "" {
		shadow, err := s.Plugin(ctx, rule.ShadowPlanner)
		if err != nil {
			return nil, err
		}
		settings.Shadow = idOf(shadow)
	}
	return settings, nil
}

// Following returns a setup that goes by the settings, and by none of this one's rules.
// It shares this one's catalogs and plugins, so it is never closed.
func (s *Setup) Following(ctx context.Context, settings *Settings) (_ *Setup, err error) {
	rule := config.Rule{Branch: settings.Branch, Options: settings.Options}
	if rule.Planner, err = s.localName(ctx, settings.Planner); err != nil {
		return nil, err
	}
	if rule.ShadowPlanner, err = s.localName(ctx, settings.Shadow); err != nil {
		return nil, err
	}
	following := *s
	following.Config = s.Config.WithRule(rule)
	return &following, nil
}

// localName finds a plugin here. One that is named by its file may be at another path.
func (s *Setup) localName(ctx context.Context, wanted *PluginID) (string, error) {
	if wanted == nil {
		return "", nil
	}
	names := []string{wanted.Name}
	for _, rule := range s.Config.Rules {
		for _, name := range []string{rule.Planner, rule.ShadowPlanner} {
			if config.IsPluginFile(wanted.Name) && config.IsPluginFile(name) {
				names = append(names, name)
			}
		}
	}
	for _, name := range names {
		if plugin, err := s.Plugin(ctx, name); err == nil && idOf(plugin).Code == wanted.Code {
			return name, nil
		}
	}
	return "", fmt.Errorf("the daemon's planner %s is %s, which this worker does not have under that name; give it the daemon's plugins", wanted.Name, wanted.Code)
}
