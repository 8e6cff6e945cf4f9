// Command fakegcs serves an empty bucket "lake" of Google Cloud Storage on loopback, until its input ends.
package main

import (
	"fmt"
	"io"
	"log"
	"os"

	"github.com/fsouza/fake-gcs-server/fakestorage"
)

func main() {
	server, err := fakestorage.NewServerWithOptions(fakestorage.Options{Scheme: "http", Host: "127.0.0.1"})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Stop()
	server.CreateBucketWithOpts(fakestorage.CreateBucketOpts{Name: "lake"})
	fmt.Println("listening", server.URL())
	_, _ = io.Copy(io.Discard, os.Stdin)
}
