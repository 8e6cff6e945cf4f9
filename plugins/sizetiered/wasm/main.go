// Command wasm exports the size-tiered planner as a Wasm plugin.
package main

import (
	"maintd/abi/guest"
	"maintd/plugins/sizetiered"
)

func init() { guest.Export(sizetiered.Strategy()) }

func main() { guest.Serve() }
