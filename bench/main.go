// Bench times multimage beside the peers that are on PATH, and prints Markdown
// tables. Run it as mage bench; docs/performance.md has the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
)

type suite struct {
	name string
	run  func(*lab) error
}

var suites = []suite{
	{"cold", cold},
	{"warm", warm},
	{"slow", slow},
	{"fresh", fresh},
	{"mage", coldMage},
	{"wide", wide},
	{"scale", scale},
}

func main() {
	log.SetFlags(0)
	only := flag.String("only", "", "the suites to run, separated by commas")
	runs := flag.Int("runs", 7, "timed runs of each quick case")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, *only, *runs)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, only string, runs int) error {
	chosen := suites
	if only != "" {
		chosen = nil
		for name := range strings.SplitSeq(only, ",") {
			i := slices.IndexFunc(suites, func(s suite) bool { return s.name == name })
			if i < 0 {
				return fmt.Errorf("there is no suite %q; see docs/performance.md", name)
			}
			chosen = append(chosen, suites[i])
		}
	}
	l, err := newLab(ctx, max(1, runs))
	if err != nil {
		return err
	}
	defer l.close()
	for _, s := range chosen {
		if err := s.run(l); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	if len(l.races) == 0 {
		return nil
	}
	fmt.Print(comparison(l.races))
	path := filepath.Join(l.results, "performance.svg")
	log.Print("chart: ", path)
	return os.WriteFile(path, chart(l.races), 0o666)
}
