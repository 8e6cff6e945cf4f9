// Command wasm exports the bin-pack planner as a Wasm plugin.
package main

import (
	"maintd/abi/guest"
	"maintd/plugins/binpack"
)

func init() { guest.Export(binpack.Strategy()) }

func main() { guest.Serve() }
