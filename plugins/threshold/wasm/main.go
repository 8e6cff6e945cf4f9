// Command wasm exports the threshold policy as a Wasm plugin.
package main

import (
	"maintd/abi/guest"
	"maintd/plugins/threshold"
)

func init() { guest.Export(threshold.Strategy()) }

func main() { guest.Serve() }
