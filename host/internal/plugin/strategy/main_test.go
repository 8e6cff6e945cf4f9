package strategy

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"maintd/abi"
	"maintd/host/internal/base/fault"
	"maintd/host/internal/plugin/sandbox"
)

// scratch holds the built plugins and the compile cache that the tests share.
var scratch string

func TestMain(m *testing.M) {
	if sandbox.IsChild() {
		os.Exit(sandbox.Serve())
	}
	var err error
	if scratch, err = os.MkdirTemp("", "strategy-test"); err != nil {
		panic(err)
	}
	code := m.Run()
	_ = os.RemoveAll(scratch)
	os.Exit(code)
}

var guests = map[string]func() (string, error){
	"binpack": builder("binpack", "maintd/plugins/binpack/wasm"),
	"stock":   builder("stock", "./testdata/stock"),
	"mirror":  builder("mirror", "./testdata/mirror"),
}

func builder(name, pkg string) func() (string, error) {
	return sync.OnceValues(func() (string, error) {
		path := filepath.Join(scratch, name+".wasm")
		build := exec.Command("go", "build", "-buildmode=c-shared", "-buildvcs=false", "-ldflags=-s -w", "-o", path, pkg)
		build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
		if output, err := build.CombinedOutput(); err != nil {
			return "", fmt.Errorf("%w: %s", err, output)
		}
		return path, nil
	})
}

func wasmSpec(t testing.TB, guest string) Spec {
	t.Helper()
	path, err := guests[guest]()
	if err != nil {
		t.Fatal(err)
	}
	return Spec{Name: guest, WasmPath: path, CacheDir: filepath.Join(scratch, "cache")}
}

func open(t testing.TB, spec Spec) *Plugin {
	t.Helper()
	p, err := Open(t.Context(), spec)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.Close() })
	return p
}

// openNative opens a strategy as if it were built in.
func openNative(t *testing.T, s abi.Strategy) (*Plugin, error) {
	p := &Plugin{name: "test", runner: builtinRunner{s}}
	return p, p.loadDescription(t.Context())
}

// table makes a request with one partition for each list of file sizes.
func table(partitions ...[]int64) *abi.PlanRequest {
	req := &abi.PlanRequest{
		Schema:          []abi.Field{{ID: 3, Name: "id", Type: "bigint"}, {ID: 7, Name: "city", Type: "string"}},
		PartitionFields: []abi.PartitionField{{Name: "id", Type: "bigint", SourceID: 3}},
	}
	for i, sizes := range partitions {
		req.Units = append(req.Units, abi.Unit{
			Partition: []abi.PartitionValue{{Display: new(strconv.Itoa(i)), Value: abi.EncodeInt(int64(i))}},
			Bucket:    abi.NoBucket, First: req.Files.Len(), Count: len(sizes),
		})
		req.Files.Size = append(req.Files.Size, sizes...)
	}
	return req
}

func wantError(t *testing.T, err error, class fault.Class, want string) {
	t.Helper()
	if err == nil || fault.ClassOf(err) != class || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v of class %d; want %q of class %d", err, fault.ClassOf(err), want, class)
	}
}
