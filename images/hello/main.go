// Hello prints its version and the architecture that it was built for.
package main

import (
	"fmt"
	"runtime"
)

var version = "unknown"

func main() { fmt.Printf("hello %s %s/%s\n", version, runtime.GOOS, runtime.GOARCH) }
