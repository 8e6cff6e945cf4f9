// Serve runs the test catalog on a free loopback port, and prints its address.
//
//	serve WAREHOUSE [KEY=VALUE...]
//
// The pairs are storage properties. If there are any, clients get them as data tokens.
package main

import (
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"maintd/host/internal/format/paimon/restapi"
	"maintd/host/internal/format/paimon/restapi/resttest"
	"maintd/host/internal/store"
)

func main() {
	if len(os.Args) < 2 {
		log.Fatal("usage: serve WAREHOUSE [KEY=VALUE...]")
	}
	properties := map[string]string{}
	for _, pair := range os.Args[2:] {
		key, value, _ := strings.Cut(pair, "=")
		properties[key] = value
	}
	server := resttest.New(os.Args[1], store.New(properties))
	if len(properties) > 0 {
		server.DataToken = func() restapi.DataToken {
			return restapi.DataToken{Token: properties, ExpiresAtMillis: time.Now().Add(2 * time.Hour).UnixMilli()}
		}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("listening http://%s\n", listener.Addr())
	log.Fatal(http.Serve(listener, server))
}
