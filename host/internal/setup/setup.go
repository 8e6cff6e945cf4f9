// Package setup is a configuration brought to life: its catalogs and plugins,
// opened, and the rules by which a user's request becomes a job's. A command has
// one setup; the daemon makes a new one whenever its files change.
package setup

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"maintd/host/internal/catalogs"
	"maintd/host/internal/config"
	"maintd/host/internal/strategy"
)

// The strategies that apply where no flag or rule names one.
const (
	AppendPlanner = "binpack"
	KeyedPlanner  = "sizetiered"
	DefaultPolicy = "threshold"
)

// Setup is safe for concurrent use.
type Setup struct {
	Config   *config.Config
	Catalogs *catalogs.Set
	log      *slog.Logger

	// A setup shares these two with those that Following makes of it.
	mu      *sync.Mutex
	plugins map[string]*strategy.Plugin
}

// New opens nothing yet.
func New(c *config.Config, log *slog.Logger) *Setup {
	return &Setup{Config: c, Catalogs: catalogs.New(c.Catalogs, log), log: log, mu: new(sync.Mutex), plugins: map[string]*strategy.Plugin{}}
}

// Plugin returns a plugin that is configured, a .wasm file, or built in. It is
// loaded once, so a file that changes later has no effect on this setup.
func (s *Setup) Plugin(ctx context.Context, name string) (*strategy.Plugin, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if plugin, ok := s.plugins[name]; ok {
		return plugin, nil
	}
	plugin, err := strategy.Open(ctx, s.Spec(name))
	if err != nil {
		return nil, err
	}
	s.plugins[name] = plugin
	return plugin, nil
}

// Spec says how the plugin of a name is opened. Only the configuration can make it native.
func (s *Setup) Spec(name string) strategy.Spec {
	spec := strategy.Spec{Log: s.log}
	if p, ok := s.Config.Plugins[name]; ok {
		spec.Name, spec.Builtin, spec.WasmPath, spec.NativePath = name, p.Builtin, p.Wasm, p.Native
		spec.SHA256, spec.Timeout, spec.Memory = p.SHA256, p.Timeout, p.Memory
	} else if config.IsPluginFile(name) {
		spec.WasmPath = name
	} else {
		spec.Builtin = name
	}
	return spec
}

// Plugins returns those that are loaded, by name.
func (s *Setup) Plugins() []*strategy.Plugin {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.plugins), func(a, b *strategy.Plugin) int { return strings.Compare(a.Name(), b.Name()) })
}

// OptionsName is the name under which a rule holds a plugin's options: that of
// its section, or for a bare file the one that it gives itself.
func OptionsName(plugin *strategy.Plugin) string {
	if config.IsPluginFile(plugin.Name()) {
		return plugin.Describe().Name
	}
	return plugin.Name()
}

// Close ends the plugins' processes and closes the catalogs.
func (s *Setup) Close() error {
	errs := []error{s.Catalogs.Close()}
	for _, plugin := range s.Plugins() {
		errs = append(errs, plugin.Close())
	}
	return errors.Join(errs...)
}
