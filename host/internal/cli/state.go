package cli

import (
	"os"
	"path/filepath"

	"maintd/host/internal/job/state"
)

// openState returns the state in state_dir. Without a configuration file it is
// in the user's cache folder, so that a command leaves nothing where it was run.
func (a *app) openState() *state.State {
	dir := a.config.StateDir
	if a.config.Path == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			a.log.Debug("there is no folder for the state, which costs only rescans; set state_dir in maintd.toml", "error", err)
			return nil
		}
		dir = filepath.Join(cache, "maintd", "state")
	}
	opened := state.New(dir, a.log)
	a.closers = append(a.closers, opened)
	return opened
}
