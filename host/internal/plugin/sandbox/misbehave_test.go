package sandbox

import (
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestAFailingGuestCostsOneClearError(t *testing.T) {
	s, _ := start(t, Config{})
	for export, want := range map[string]string{
		"allocate":             "ran out of memory at its limit of 64 MiB",
		"fill_both":            "ran out of memory at its limit of 64 MiB",
		"recurse":              "ran out of memory at its limit of 64 MiB",
		"panic":                `it printed: panic: lost my \x1b[2Jmarbles`,
		"deadlock":             "all goroutines are asleep",
		"exit3":                "exit_code(3); it printed: giving up",
		"exit0":                "it gave no reply",
		"output_out_of_bounds": "it gave no reply",
		"status_only":          "it returned status 1 without a message",
		"message_only":         `bad\nnews!`,
		"missing":              "it does not export missing",
	} {
		t.Run(export, func(t *testing.T) {
			_, err := call(t, s, export)
			wantError(t, err, want)
			wantOutput(t, s, "ok", "call 1")
		})
	}
}

func TestAHangingGuestIsKilledAndReplaced(t *testing.T) {
	for export, wantLog := range map[string]string{"loop": "entering the loop", "flood": "further output is dropped"} {
		t.Run(export, func(t *testing.T) {
			s, log := start(t, Config{Timeout: time.Second})
			hung := s.process
			_, err := call(t, s, export)
			wantError(t, err, "did not answer within 1s")
			if hung.cmd.ProcessState == nil {
				t.Error("the child is still there")
			}
			if !strings.Contains(log.String(), wantLog) || log.Len() > 2*maxPrinted {
				t.Errorf("the log has %d bytes and should be short, with %q", log.Len(), wantLog)
			}
			runtime.GC() // would never return if the guest ran in this process
			s.config.Timeout = time.Minute
			wantOutput(t, s, "ok", "call 1")
		})
	}
}

func TestHangsThatNoDeadlineCheckSeesAreKilled(t *testing.T) {
	// if depth < 60 { depth++; helper(); helper(); depth-- }
	branching := []byte{
		0x23, 0, 0x41, 60, 0x48, 0x04, 0x40,
		0x23, 0, 0x41, 1, 0x6a, 0x24, 0,
		0x10, 1, 0x10, 1,
		0x23, 0, 0x41, 1, 0x6b, 0x24, 0, 0x0b,
	}
	for name, module := range map[string]tiny{
		"loop without host calls": {run: slices.Concat(endlessLoop, returnZero)},
		"branching recursion":     {run: slices.Concat([]byte{0x10, 1}, returnZero), helper: branching},
		"loop in start section":   {run: returnZero, helper: endlessLoop, helperFirst: true},
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := start(t, Config{Wasm: module.assemble(), Timeout: 200 * time.Millisecond})
			_, err := call(t, s, "run")
			wantError(t, err, "did not answer within 200ms")
		})
	}
}

func TestEndlessRawRecursionFails(t *testing.T) {
	s, _ := start(t, Config{Wasm: tiny{run: []byte{0x10, 0}}.assemble()})
	_, err := call(t, s, "run")
	wantError(t, err, "stack overflow")
}

func TestInitialMemoryOverTheCapFails(t *testing.T) {
	s, _ := start(t, Config{Wasm: tiny{run: returnZero, memoryPages: 2048}.assemble()})
	_, err := call(t, s, "run")
	wantError(t, err, "ran out of memory at its limit of 64 MiB")
}

func TestMillionsOfLocalsCostTheHostNothing(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	s, _ := start(t, Config{Wasm: tiny{locals: 5_000_000, run: returnZero}.assemble()})
	_, err := call(t, s, "run")
	wantError(t, err, "it gave no reply")
	runtime.ReadMemStats(&after)
	if grown := after.TotalAlloc - before.TotalAlloc; grown > 16<<20 {
		t.Errorf("the host allocated %d bytes", grown)
	}
}

func TestOversizedOutputIsRefused(t *testing.T) {
	s, _ := start(t, Config{Memory: 128 << 20})
	_, err := call(t, s, "huge_output")
	wantError(t, err, "its reply of 60 MiB is over the limit of 1 MiB")
}

func TestInputThatDoesNotFitIsAnErrorNotAnEmptyInput(t *testing.T) {
	s, _ := start(t, Config{Memory: 16 << 20})
	for size, want := range map[int]string{
		17 << 20:     "the request of 17 MiB does not fit its memory limit of 16 MiB",
		16<<20 - 100: "ran out of memory at its limit of 16 MiB", // beside the guest's own memory
	} {
		_, err := s.Call(t.Context(), Call{Export: "measure", Input: make([]byte, size), MaxOutput: 100})
		wantError(t, err, want)
	}
}

func TestAGuestSeesNothingOfTheMachine(t *testing.T) {
	t.Setenv("EXTISM_ENABLE_WASI_OUTPUT", "1")
	s, log := start(t, Config{})
	wantOutput(t, s, "surroundings", "env=0 args=0 files=false")
	wantOutput(t, s, "sleep", "awake")

	first, err := call(t, s, "clock")
	if err != nil || !strings.HasPrefix(first, "2022 ") {
		t.Fatalf("the clock gave %q, %v", first, err)
	}
	wantOutput(t, s, "clock", first)

	wantOutput(t, s, "print", "printed")
	for _, want := range []string{"to stdout", `to \\x1b[31mstderr`, "to the kernel"} {
		if !strings.Contains(log.String(), want) {
			t.Errorf("the log lacks %q:\n%s", want, log)
		}
	}
}

func TestAGuestCannotUseTheNetwork(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer server.Close()
	s, _ := start(t, Config{})
	_, err := s.Call(t.Context(), Call{Export: "http", Input: []byte(`{"url":"` + server.URL + `"}`), MaxOutput: 100})
	wantError(t, err, "is not allowed")
	if requests.Load() != 0 {
		t.Error("the server was reached")
	}
}
