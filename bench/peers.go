package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// This file holds the suites that set multimage against its peers.

func unchanged(*entrant) error { return nil }

func warm(l *lab) error {
	entrants, err := l.enter(l.registry, program, viaMage, ko, koCached, goreleaser, goreleaserBuilding, makeCrane, floor, tunedFloor)
	if err != nil {
		return err
	}
	if err := l.race("One line edited", entrants, 1, l.runs, (*entrant).edit); err != nil {
		return err
	}
	if err := l.race("Nothing changed", entrants, 1, l.runs, unchanged); err != nil {
		return err
	}
	return layerSizes(entrants)
}

// layerSizes prints the size of the layer that holds the amd64 binary.
func layerSizes(entrants []*entrant) error {
	fmt.Print("| Binary's layer | Bytes |\n|---|--:|\n")
	for _, e := range entrants {
		if e.id != program.id && e.id != ko.id {
			continue
		}
		layers, err := layersOf(strings.TrimPrefix(e.extra[0], "REGISTRY=") + "/controller:" + e.tag)
		if err != nil {
			return err
		}
		fmt.Printf("| %s | %d |\n", e.name, layers[len(layers)-1].Size)
	}
	fmt.Println()
	return nil
}

func layersOf(reference string) ([]v1.Descriptor, error) {
	ref, err := name.ParseReference(reference)
	if err != nil {
		return nil, err
	}
	image, err := remote.Image(ref)
	if err != nil {
		return nil, err
	}
	manifest, err := image.Manifest()
	if err != nil {
		return nil, err
	}
	return manifest.Layers, nil
}

func slow(l *lab) error {
	far, err := new(link).to(l.ctx, l.registry)
	if err != nil {
		return err
	}
	entrants, err := l.enter(far, program, ko, koCached, goreleaser, makeCrane)
	if err != nil {
		return err
	}
	if err := l.race("Slow link, one line edited", entrants, 1, (l.runs+1)/2, (*entrant).edit); err != nil {
		return err
	}
	return l.race("Slow link, nothing changed", entrants, 1, (l.runs+1)/2, unchanged)
}

func cold(l *lab) error {
	entrants, err := l.enter(l.registry, program, ko, floor)
	if err != nil {
		return err
	}
	return l.race("No cache at all", entrants, 0, max(1, l.runs/7), (*entrant).forget)
}

// fresh starts every run with nothing but the modules. Each side first fills
// its cache from cold, so that it holds this workload and nothing else.
func fresh(l *lab) error {
	files := httptest.NewServer(http.FileServer(http.Dir(l.dir)))
	defer files.Close()
	withRepo, withTarball := program, ko
	withRepo.script = `CACHE_REPO=${REGISTRY%%/*}/go-cache ` + program.script
	withTarball.name, withTarball.needs = "ko with a tarball", []string{"ko", "curl", "zstd"}
	withTarball.script = `mkdir -p "$GOCACHE" && curl -sSf --noproxy '*' "$FILES/go-cache.tar.zst" | zstd -dq --long=30 | tar -x -C "$GOCACHE"; ` + koBuild
	seeding := withTarball
	seeding.script = koBuild + `; tar -c -C "$GOCACHE" . | zstd -qf -T0 --long=30 -o "$LAB/go-cache.tar.zst"`
	seeds, err := l.enter(l.registry, withRepo, seeding)
	if err != nil {
		return err
	}
	if err := l.race("No cache at all, and saving one", seeds, 0, 1, (*entrant).forget); err != nil {
		return err
	}
	if err := cacheSizes(l); err != nil {
		return err
	}

	hosts := [][2]string{{l.registry, files.Listener.Addr().String()}, {}}
	for i, slowLink := 0, new(link); i < 2; i++ {
		if hosts[1][i], err = slowLink.to(l.ctx, hosts[0][i]); err != nil {
			return err
		}
	}
	for i, title := range []string{"Fresh runner, one line edited", "Slow link, fresh runner"} {
		entrants, err := l.enter(hosts[i][0], withRepo, withTarball)
		if err != nil {
			return err
		}
		for _, e := range entrants {
			e.extra = append(e.extra, "FILES=http://"+hosts[i][1])
		}
		if err := l.race(title, entrants, 0, max(1, l.runs/(1+2*i)), (*entrant).forget); err != nil {
			return err
		}
	}
	return nil
}

func cacheSizes(l *lab) error {
	repo, err := name.NewRepository(l.registry + "/go-cache")
	if err != nil {
		return err
	}
	tags, err := remote.List(repo)
	var size int64
	for _, tag := range tags {
		layers, err := layersOf(repo.Tag(tag).String())
		if err != nil {
			return err
		}
		for _, layer := range layers {
			size += layer.Size
		}
	}
	fmt.Printf("| Stored cache | MB |\n|---|--:|\n| CACHE_REPO | %d |\n", size/1e6)
	if info, err := os.Stat(filepath.Join(l.dir, "go-cache.tar.zst")); err == nil {
		fmt.Printf("| tarball | %d |\n", info.Size()/1e6)
	}
	fmt.Println()
	return err
}

// coldMage times what Mage adds on a fresh runner: compiling the magefile.
func coldMage(l *lab) error {
	compileOnly := viaMage
	compileOnly.script = `exec mage plan`
	entrants, err := l.enter(l.registry, compileOnly)
	if err != nil {
		return err
	}
	return l.race("Compiling the magefile, no cache", entrants, 0, 1, (*entrant).forget)
}
