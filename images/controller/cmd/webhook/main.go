// Webhook stands in for an admission webhook: it shows that it can take its port.
package main

import (
	"flag"
	"fmt"
	"log"
	"net"
	"runtime"
)

var version = "unknown"

func main() {
	address := flag.String("listen", "", "an address to try, such as :443")
	flag.Parse()
	fmt.Printf("webhook %s %s/%s\n", version, runtime.GOOS, runtime.GOARCH)
	if *address == "" {
		return
	}
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("listening on", listener.Addr())
}
