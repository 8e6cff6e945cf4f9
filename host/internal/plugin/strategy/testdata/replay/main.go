// Command replay plans each line of JSON on its standard input with the Wasm
// plugin or built-in that its argument names, and prints a line for each.
// test/interop/planner compares those with the plans of the Java planners.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/plugin/sandbox"
	"maintd/host/internal/plugin/strategy"
	"maintd/internal/wire"
)

func main() {
	if sandbox.IsChild() {
		os.Exit(sandbox.Serve())
	}
	spec := strategy.Spec{Builtin: os.Args[1]}
	if strings.HasSuffix(os.Args[1], ".wasm") {
		spec = strategy.Spec{WasmPath: os.Args[1], CacheDir: "cache"}
	}
	plugin, err := strategy.Open(context.Background(), spec)
	check(err)
	defer plugin.Close()

	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for in.More() {
		var line json.RawMessage
		check(in.Decode(&line))
		req, err := wire.DecodeRequest(line, strings.NewReader(""))
		check(err)
		if plan, err := plugin.Plan(context.Background(), req); err != nil {
			check(out.Encode(map[string]string{"error": fault.ClassOf(err).Code(), "message": err.Error()}))
		} else {
			check(out.Encode(plan))
		}
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
