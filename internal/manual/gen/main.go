// Gen writes this repository's forwarding magefile to the path that it is given.
package main

import (
	"log"
	"os"

	"github.com/multimage-build/multimage/internal/manual"
)

func main() {
	targets, err := manual.Targets()
	if err == nil {
		err = os.WriteFile(os.Args[1], manual.Forwarding(targets), 0o666)
	}
	if err != nil {
		log.Fatal(err)
	}
}
