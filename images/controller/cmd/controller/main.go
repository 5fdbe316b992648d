// Controller stands in for a control loop: it brings a count up to the wanted one.
package main

import (
	"flag"
	"fmt"
	"runtime"
)

var version = "unknown"

func main() {
	replicas := flag.Int("replicas", 1, "how many replicas there should be")
	flag.Parse()
	fmt.Printf("controller %s %s/%s\n", version, runtime.GOOS, runtime.GOARCH)
	for n := range *replicas {
		fmt.Printf("started replica %d\n", n+1)
	}
}
