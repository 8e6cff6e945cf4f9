package strategy

import (
	"context"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/plugin/sandbox"
)

const largestProgram = 512 << 20

func openNativeProgram(ctx context.Context, spec Spec, name string) (r runner, hash string, err error) {
	config, err := guestConfig(spec, name)
	switch {
	case err != nil:
		return nil, "", err
	case spec.SHA256 == "":
		return nil, "", fault.Usagef("a native plugin runs with no sandbox, so it must be pinned with sha256")
	case spec.Memory != 0:
		return nil, "", fault.Usagef("memory limits only a Wasm plugin; remove the setting")
	}
	config.Native = &sandbox.Native{Path: spec.NativePath, Verify: func() error {
		_, _, err := readPlugin(spec.NativePath, largestProgram, spec.SHA256)
		return err
	}}
	box, err := sandbox.Start(ctx, config)
	return guestRunner{box: box, native: true}, strings.ToLower(spec.SHA256), err
}
