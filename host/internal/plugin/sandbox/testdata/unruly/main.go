// Command unruly is a Wasm guest with one export for each way to misbehave.
package main

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
)

//go:wasmimport extism:host/env alloc
func alloc(length uint64) uint64

//go:wasmimport extism:host/env store_u8
func storeU8(offset uint64, value uint32)

//go:wasmimport extism:host/env output_set
func outputSet(offset, length uint64)

//go:wasmimport extism:host/env error_set
func errorSet(offset uint64)

//go:wasmimport extism:host/env input_length
func inputLength() uint64

//go:wasmimport extism:host/env input_offset
func inputOffset() uint64

//go:wasmimport extism:host/env length
func length(offset uint64) uint64

//go:wasmimport extism:host/env http_request
func httpRequest(request, body uint64) uint64

//go:wasmimport extism:host/env var_set
func varSet(name, value uint64)

//go:wasmimport extism:host/env var_get
func varGet(name uint64) uint64

//go:wasmimport extism:host/env log_warn
func logWarn(offset uint64)

func toKernel(s string) uint64 {
	offset := alloc(uint64(len(s)))
	for i := range len(s) {
		storeU8(offset+uint64(i), uint32(s[i]))
	}
	return offset
}

func reply(format string, args ...any) int32 {
	s := fmt.Sprintf(format, args...)
	outputSet(toKernel(s), uint64(len(s)))
	return 0
}

var (
	calls int
	hoard [][]byte
)

//go:wasmexport ok
func ok() int32 {
	calls++
	return reply("call %d", calls)
}

//go:wasmexport measure
func measure() int32 {
	n, _ := io.Copy(io.Discard, os.Stdin)
	return reply("%d %d", inputLength(), n)
}

//go:wasmexport loop
func loop() int32 {
	fmt.Println("entering the loop")
	for {
		calls++
	}
}

//go:wasmexport allocate
func allocate() int32 {
	for {
		hoard = append(hoard, make([]byte, 1<<20))
	}
}

//go:wasmexport fill_both
func fillBoth() int32 {
	const size = 40 << 20
	if alloc(size) == 0 {
		return reply("the first half did not fit")
	}
	hoard = append(hoard, make([]byte, size))
	return reply("both fit")
}

func descend(depth int) int {
	var frame [512]int
	frame[depth%len(frame)] = depth
	return descend(depth+1) + frame[calls]
}

//go:wasmexport recurse
func recurse() int32 { return int32(descend(0)) }

//go:wasmexport panic
func panics() int32 {
	fmt.Println("about to fail")
	panic("lost my \x1b[2Jmarbles")
}

//go:wasmexport deadlock
func deadlock() int32 { select {} }

//go:wasmexport exit3
func exit3() int32 {
	fmt.Fprintln(os.Stderr, "giving up")
	os.Exit(3)
	return 0
}

//go:wasmexport exit0
func exit0() int32 {
	os.Exit(0)
	return 0
}

//go:wasmexport output_out_of_bounds
func outputOutOfBounds() int32 {
	outputSet(1<<31, 100)
	return 0
}

//go:wasmexport status_only
func statusOnly() int32 {
	reply("looks fine")
	return 1
}

//go:wasmexport message_only
func messageOnly() int32 {
	errorSet(toKernel("bad\nnews" + strings.Repeat("!", 2000)))
	return reply("looks fine")
}

//go:wasmexport huge_output
func hugeOutput() int32 {
	const size = 60 << 20
	outputSet(alloc(size), size)
	return 0
}

//go:wasmexport flood
func flood() int32 {
	for line := []byte(strings.Repeat("x", 1023) + "\n"); ; {
		os.Stdout.Write(line)
	}
}

//go:wasmexport sleep
func sleep() int32 {
	time.Sleep(2 * time.Minute) // longer than the tests' deadline
	return reply("awake")
}

//go:wasmexport surroundings
func surroundings() int32 {
	_, rootErr := os.ReadDir("/")
	_, hereErr := os.ReadDir(".")
	writeErr := os.WriteFile("written", nil, 0o600)
	return reply("env=%d args=%d files=%t", len(os.Environ()), len(os.Args), rootErr == nil || hereErr == nil || writeErr == nil)
}

//go:wasmexport clock
func clock() int32 { return reply("%d %s", time.Now().Year(), rand.Text()) }

//go:wasmexport http
func http() int32 {
	httpRequest(inputOffset(), 0)
	return reply("fetched")
}

//go:wasmexport vars
func vars() int32 {
	varSet(toKernel("key"), toKernel("value"))
	return reply("%d", length(varGet(toKernel("key"))))
}

//go:wasmexport print
func prints() int32 {
	fmt.Println("to stdout")
	fmt.Fprintln(os.Stderr, "to \x1b[31mstderr")
	logWarn(toKernel("to the kernel"))
	return reply("printed")
}

func main() {}
