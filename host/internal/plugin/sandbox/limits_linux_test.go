package sandbox

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestGrowingATableCannotEscapeTheMemoryCap(t *testing.T) {
	// table.grow by 2^26 entries, which is 512 MiB.
	grow := []byte{0xd0, 0x70, 0x41, 0x80, 0x80, 0x80, 0x20, 0xfc, 0x0f, 0x00, 0x1a}
	s, _ := start(t, Config{Wasm: tiny{run: slices.Concat(grow, returnZero)}.assemble()})
	_, err := call(t, s, "run")
	wantError(t, err, "ran out of memory at its limit of 64 MiB")
}

func TestTheChildInheritsNoEnvironment(t *testing.T) {
	t.Setenv("MAINTD_TEST_MARKER", "from-the-parent")
	s, _ := start(t, Config{Wasm: tiny{run: returnZero}.assemble()})
	env := strings.Join(s.process.cmd.Environ(), " ")
	if strings.Contains(env, "from-the-parent") || !strings.Contains(env, handshake.MagicCookieKey) {
		t.Error("the child's environment is not its own")
	}
}

// procStatus returns the first word of a line of /proc/PID/status, or "" if the process is gone.
func procStatus(pid int, field string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(text), field+":")
	return append(strings.Fields(rest), "")[0]
}

func TestCallsLeakNothing(t *testing.T) {
	s, _ := start(t, Config{})
	pid := s.process.cmd.Process.Pid
	round := func() (residentKiB, goroutines int) {
		for range 30 {
			wantOutput(t, s, "ok", "call 1")
			for _, export := range []string{"panic", "exit3"} {
				if _, err := call(t, s, export); err == nil {
					t.Fatal("no error from", export)
				}
			}
		}
		residentKiB, err := strconv.Atoi(procStatus(pid, "VmRSS"))
		if err != nil {
			t.Fatal(err)
		}
		return residentKiB, runtime.NumGoroutine()
	}
	resident, goroutines := round()
	// Ninety leaked instances would hold some 200 MiB.
	if r, g := round(); r > resident+48<<10 || g > goroutines+5 {
		t.Errorf("the child grew from %d to %d KiB, and our goroutines from %d to %d", resident, r, goroutines, g)
	}
}

func TestTimeoutsLeakNothing(t *testing.T) {
	s, _ := start(t, Config{Wasm: tiny{run: slices.Concat(endlessLoop, returnZero)}.assemble(), Timeout: 10 * time.Millisecond})
	count := func() int {
		files, _ := os.ReadDir("/proc/self/fd")
		return len(files) + runtime.NumGoroutine()
	}
	before := count()
	for range 20 {
		_, err := call(t, s, "run")
		wantError(t, err, "did not answer")
	}
	if after := count(); after > before+5 {
		t.Errorf("open files and goroutines grew from %d to %d", before, after)
	}
}

func TestABusyChildDiesWithItsParent(t *testing.T) {
	const parentMode = "SANDBOX_TEST_PARENT"
	if os.Getenv(parentMode) != "" {
		s, _ := start(t, Config{Wasm: tiny{run: slices.Concat(endlessLoop, returnZero)}.assemble()})
		pid := s.process.cmd.Process.Pid
		time.AfterFunc(100*time.Millisecond, func() { fmt.Println(pid) })
		_, err := call(t, s, "run")
		t.Fatal(err)
	}
	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), parentMode+"=1", "TMPDIR="+t.TempDir())
	stdout, err := parent.StdoutPipe()
	if err == nil {
		err = parent.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	var pid int
	if _, err := fmt.Fscanln(bufio.NewReader(stdout), &pid); err != nil || procStatus(pid, "State") == "" {
		t.Fatalf("no running child %d: %v", pid, err)
	}
	_ = parent.Process.Kill()
	_ = parent.Wait()
	for range 1000 {
		if state := procStatus(pid, "State"); state == "" || state == "Z" {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
	if child, err := os.FindProcess(pid); err == nil {
		_ = child.Kill()
	}
	t.Fatal("the child outlived its parent")
}
