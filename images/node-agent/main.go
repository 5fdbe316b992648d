// Node-agent stands in for a daemon on each node: it prints the settings that
// it finds in its working directory.
package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
)

var version = "unknown"

func main() {
	fmt.Printf("node-agent %s %s/%s\n", version, runtime.GOOS, runtime.GOARCH)
	extra, _ := filepath.Glob("conf.d/*.conf")
	for _, name := range append([]string{"agent.conf"}, extra...) {
		settings, err := os.ReadFile(name)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s: %s", name, settings)
	}
}
