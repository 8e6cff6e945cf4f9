package sandbox

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestConcurrentCallsEachGetAFreshInstance(t *testing.T) {
	s, _ := start(t, Config{})
	var calls sync.WaitGroup
	for range 8 {
		calls.Go(func() {
			if got, err := call(t, s, "ok"); got != "call 1" {
				t.Errorf("got %q, %v", got, err)
			}
		})
	}
	calls.Wait()
	wantOutput(t, s, "vars", "5")
}

func TestLargeInputsStreamWhetherOrNotTheGuestReadsThem(t *testing.T) {
	s, _ := start(t, Config{})
	for export, want := range map[string]string{"measure": "5242881 20971523", "ok": "call 1"} {
		got, err := s.Call(t.Context(), Call{Export: export, Input: make([]byte, 5<<20+1), Stdin: make([]byte, 20<<20+3), MaxOutput: 100})
		if string(got) != want {
			t.Errorf("%s gave %q, %v", export, got, err)
		}
	}
}

func TestCancellingOrClosingEndsACall(t *testing.T) {
	s, _ := start(t, Config{})
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := s.Call(ctx, Call{Export: "loop"}); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v", err)
	}
	wantOutput(t, s, "ok", "call 1")

	time.AfterFunc(100*time.Millisecond, s.Close)
	for _, export := range []string{"loop", "ok"} {
		if _, err := call(t, s, export); !errors.Is(err, errClosed) {
			t.Fatalf("%s gave %v", export, err)
		}
	}
}

func TestAChildKilledDuringACallIsReportedAndReplaced(t *testing.T) {
	s, _ := start(t, Config{})
	child := s.process.cmd.Process
	time.AfterFunc(300*time.Millisecond, func() { _ = child.Kill() })
	_, err := call(t, s, "loop")
	wantError(t, err, "its sandbox died (signal: killed)")
	wantOutput(t, s, "ok", "call 1")
}

func TestWhatIsNotWasmIsRefused(t *testing.T) {
	whole := tiny{run: returnZero}.assemble()
	for _, wasm := range [][]byte{nil, []byte("#!/bin/sh\n"), whole[:len(whole)-3]} {
		_, err := Start(t.Context(), Config{Wasm: wasm, Memory: 64 << 20, CacheDir: t.TempDir(), Log: slog.New(slog.DiscardHandler)})
		wantError(t, err, "not a valid Wasm module")
	}
}

func TestTheCacheIsPrivateAndMayBeDamaged(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "cache")
	config := Config{Wasm: tiny{run: []byte{0x41, 7}}.assemble(), CacheDir: dir}
	start(t, config)
	entries, _ := filepath.Glob(filepath.Join(dir, "*", "*"))
	if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 || len(entries) == 0 {
		t.Fatalf("the cache is %v, %v, with %d entries", info, err, len(entries))
	}
	for _, entry := range entries {
		if err := os.Truncate(entry, 40); err != nil {
			t.Fatal(err)
		}
	}
	s, _ := start(t, config)
	_, err := call(t, s, "run")
	wantError(t, err, "status 7")
}

func TestACacheThatOthersCanWriteIsNotUsed(t *testing.T) {
	dir := t.TempDir()
	if err := os.Chmod(dir, 0o777); err != nil {
		t.Fatal(err)
	}
	_, log := start(t, Config{Wasm: tiny{run: returnZero}.assemble(), CacheDir: dir})
	if entries, _ := os.ReadDir(dir); len(entries) > 0 || !strings.Contains(log.String(), "other users can write") {
		t.Errorf("%d entries; log: %s", len(entries), log)
	}
}
