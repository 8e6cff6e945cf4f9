// Command maintd keeps Apache Paimon and Apache Iceberg tables healthy.
package main

import (
	"context"
	"os"

	"maintd/host"
)

func main() {
	os.Exit(host.Main(context.Background(), os.Args[1:]))
}
