package strategy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"maintd/abi"
)

// The strategies that apply where no flag or rule names one.
const (
	AppendPlanner = "binpack"
	KeyedPlanner  = "sizetiered"
	DefaultPolicy = "threshold"
)

// Library opens plugins by name, each once. It is safe for concurrent use.
type Library struct {
	configured map[string]Spec
	files      []string
	log        *slog.Logger

	mu     sync.Mutex
	loaded map[string]*Plugin
}

// NewLibrary opens nothing yet. The files are those that rules name directly.
func NewLibrary(configured map[string]Spec, files []string, log *slog.Logger) *Library {
	return &Library{configured: configured, files: files, log: log, loaded: map[string]*Plugin{}}
}

// IsFile reports whether a plugin is named by its file.
func IsFile(name string) bool { return strings.HasSuffix(name, ".wasm") || strings.Contains(name, "/") }

// IsConfigured reports whether the configuration has a section for the name.
func (l *Library) IsConfigured(name string) bool {
	_, ok := l.configured[name]
	return ok
}

// Spec says how the plugin of a name is opened. Only the configuration can make it native.
func (l *Library) Spec(name string) Spec {
	spec, isConfigured := l.configured[name]
	switch {
	case isConfigured:
		spec.Name = name
	case IsFile(name):
		spec.WasmPath = name
	default:
		spec.Builtin = name
	}
	spec.Log = l.log
	return spec
}

// Open returns a plugin that is configured, a .wasm file, or built in. A file that
// changes after it was loaded has no effect on this library.
func (l *Library) Open(ctx context.Context, name string) (*Plugin, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if plugin, ok := l.loaded[name]; ok {
		return plugin, nil
	}
	plugin, err := Open(ctx, l.Spec(name))
	if err != nil {
		return nil, err
	}
	l.loaded[name] = plugin
	return plugin, nil
}

// Identity tells a plugin from another that has the same name in another process.
type Identity struct {
	Name string `json:"name"`
	// Code is the hash of its file, or the name of the built-in strategy.
	Code string `json:"code"`
}

// Identity returns what Find takes.
func (p *Plugin) Identity() Identity {
	if p.sha256 != "" {
		return Identity{p.name, "sha256 " + p.sha256}
	}
	return Identity{p.name, "built-in " + p.description.Name}
}

// Find returns exactly the plugin that an order names. On a worker, a file may be at another path.
func (l *Library) Find(ctx context.Context, wanted Identity) (*Plugin, error) {
	names := []string{wanted.Name}
	if IsFile(wanted.Name) {
		names = append(names, l.files...)
	}
	for _, name := range names {
		if plugin, err := l.Open(ctx, name); err == nil && plugin.Identity().Code == wanted.Code {
			return plugin, nil
		}
	}
	return nil, fmt.Errorf("the daemon's planner %s is %s, which this worker does not have under that name; give it the daemon's plugins",
		wanted.Name, wanted.Code)
}

// Loaded returns the plugins that are open, sorted by name.
func (l *Library) Loaded() []*Plugin {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.SortedFunc(maps.Values(l.loaded), func(a, b *Plugin) int { return strings.Compare(a.Name(), b.Name()) })
}

// Close ends the plugins' processes.
func (l *Library) Close() error {
	var errs []error
	for _, plugin := range l.Loaded() {
		errs = append(errs, plugin.Close())
	}
	return errors.Join(errs...)
}

// Section is the name under which a rule holds the plugin's options. It is the plugin's
// name in the configuration or, for a bare file, the name that the plugin gives itself.
func (p *Plugin) Section() string {
	if IsFile(p.name) {
		return p.description.Name
	}
	return p.name
}

// Policy is a rule's policy, with the default one answering for the jobs that it
// does not mention. It is for one table, and one call at a time.
type Policy struct {
	// Own is the plugin that the rule names, and Fallback the default policy.
	Own, Fallback   *Plugin
	fallbackOptions map[string]string
	// unmentioned are the jobs that the last call left to the fallback.
	unmentioned []string
}

// Policy opens the policy of a name, or the default one if the name is empty.
func (l *Library) Policy(ctx context.Context, name string, fallbackOptions map[string]string) (*Policy, error) {
	own, err := l.Open(ctx, cmp.Or(name, DefaultPolicy))
	if err != nil {
		return nil, err
	}
	fallback, err := l.Open(ctx, DefaultPolicy)
	if err != nil {
		return nil, err
	}
	return &Policy{Own: own, Fallback: fallback, fallbackOptions: fallbackOptions}, nil
}

// Stats asks which jobs are due.
func (p *Policy) Stats(ctx context.Context, request *abi.StatsRequest) (*abi.StatsReply, error) {
	reply, err := p.Own.Stats(ctx, request)
	if err != nil || p.Own == p.Fallback {
		return reply, err
	}
	p.unmentioned = slices.DeleteFunc(slices.Clone(request.Jobs), func(name string) bool { return mentions(reply, name) })
	if len(p.unmentioned) == 0 {
		return reply, nil
	}
	rest := *request
	rest.Jobs, rest.Options = p.unmentioned, p.fallbackOptions
	more, err := p.Fallback.Stats(ctx, &rest)
	if err != nil {
		return nil, err
	}
	reply.Due = append(reply.Due, more.Due...)
	reply.NotDue = append(reply.NotDue, more.NotDue...)
	if more.WakeAtMs > 0 && (reply.WakeAtMs == 0 || more.WakeAtMs < reply.WakeAtMs) {
		reply.WakeAtMs = more.WakeAtMs
	}
	return reply, nil
}

// AnsweredFor returns the plugin that gave the last verdict on a job.
func (p *Policy) AnsweredFor(job string) *Plugin {
	if slices.Contains(p.unmentioned, job) {
		return p.Fallback
	}
	return p.Own
}

func mentions(reply *abi.StatsReply, job string) bool {
	return slices.ContainsFunc(reply.Due, func(due abi.DueJob) bool { return due.Job == job }) ||
		slices.ContainsFunc(reply.NotDue, func(notDue abi.NotDueJob) bool { return notDue.Job == job })
}
