package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// scratch holds the built guest and the compile cache that the tests share.
var scratch string

func TestMain(m *testing.M) {
	if IsChild() {
		os.Exit(Serve())
	}
	var err error
	if scratch, err = os.MkdirTemp("", "sandbox-test"); err != nil {
		panic(err)
	}
	code := m.Run()
	_ = os.RemoveAll(scratch)
	os.Exit(code)
}

var buildUnruly = sync.OnceValues(func() ([]byte, error) {
	path := filepath.Join(scratch, "unruly.wasm")
	build := exec.CommandContext(context.Background(), "go", "build", "-buildmode=c-shared", "-ldflags=-s -w", "-o", path, "./testdata/unruly")
	build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	if output, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w: %s", err, output)
	}
	return os.ReadFile(path)
})

// start fills the gaps in config: the unruly guest, 64 MiB and ample time.
func start(t *testing.T, config Config) (*Sandbox, *bytes.Buffer) {
	t.Helper()
	if config.Wasm == nil {
		var err error
		if config.Wasm, err = buildUnruly(); err != nil {
			t.Fatal(err)
		}
	}
	var log bytes.Buffer
	config.Log = slog.New(slog.NewTextHandler(&log, nil))
	config.Timeout = cmp.Or(config.Timeout, time.Minute)
	config.Memory = cmp.Or(config.Memory, 64<<20)
	config.CacheDir = cmp.Or(config.CacheDir, filepath.Join(scratch, "cache"))
	s, err := Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s, &log
}

func call(t *testing.T, s *Sandbox, export string) (string, error) {
	t.Helper()
	output, err := s.Call(t.Context(), Call{Export: export, MaxOutput: 1 << 20})
	return string(output), err
}

func wantOutput(t *testing.T, s *Sandbox, export, want string) {
	t.Helper()
	if got, err := call(t, s, export); err != nil || got != want {
		t.Fatalf("%s gave %q, %v; want %q", export, got, err, want)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got error %v; want one with %q", err, want)
	}
	if strings.ContainsAny(err.Error(), "\n\x1b") || len(err.Error()) > 2500 {
		t.Fatalf("the error is not one short, plain line: %q", err)
	}
}

// tiny is a module with the export "run", of type () -> i32. Function 0 is run;
// function 1, of type () -> (), is helper.
type tiny struct {
	locals      uint64
	run, helper []byte
	helperFirst bool // make helper the start function
	memoryPages uint64
}

// Instructions for tiny modules.
var (
	endlessLoop = []byte{0x03, 0x40, 0x0c, 0x00, 0x0b}
	returnZero  = []byte{0x41, 0x00}
)

func (m tiny) assemble() []byte {
	sized := func(content ...[]byte) []byte {
		all := slices.Concat(content...)
		return append(binary.AppendUvarint(nil, uint64(len(all))), all...)
	}
	section := func(id byte, content ...[]byte) []byte { return append([]byte{id}, sized(content...)...) }
	var startSection []byte
	if m.helperFirst {
		startSection = section(8, []byte{1})
	}
	const i32, end = 0x7f, 0x0b
	return slices.Concat(
		[]byte("\x00asm\x01\x00\x00\x00"),
		section(1, []byte{2, 0x60, 0, 1, i32, 0x60, 0, 0}),
		section(3, []byte{2, 0, 1}),
		section(4, []byte{1, 0x70, 0, 0}), // a table of functions
		section(5, []byte{1, 0}, binary.AppendUvarint(nil, m.memoryPages)),
		section(6, []byte{1, i32, 1, 0x41, 0, end}), // a mutable global
		section(7, []byte{1}, sized([]byte("run")), []byte{0, 0}),
		startSection,
		section(10, []byte{2},
			sized([]byte{1}, binary.AppendUvarint(nil, m.locals), []byte{i32}, m.run, []byte{end}),
			sized([]byte{0}, m.helper, []byte{end})),
	)
}
