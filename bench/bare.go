package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// This file times a runner that has only Go and a checkout. No contender may
// reach a module proxy: each has its modules from its own cache.

const bareRunner = "Bare runner"

// restoreTarball is what a CI system's cache step does.
const restoreTarball = `restore() {
	mkdir -p "$XDG_CACHE_HOME" && curl -sSf --noproxy '*' "$FILES/$1.tar.zst" | zstd -dq --long=30 | tar -x -C "$XDG_CACHE_HOME"
}; `

const cacheRepo = `CACHE_REPO=${REGISTRY%%/*}/$CACHE `

var (
	withRepo = contender{program.name, "repo", nil, "ours", cacheRepo + program.script}
	// withRecipe has its compiled magefile from the CI's cache.
	withRecipe = contender{viaMage.name, "recipe", []string{"curl", "zstd"}, "ours",
		restoreTarball + `restore mage; ` + cacheRepo + `exec "$XDG_CACHE_HOME/mage" release`}
	withTarball = contender{"ko with a tarball", "tarball", []string{"ko", "curl", "zstd"}, "peers",
		restoreTarball + `restore ko; ` + koBuild}
)

// Each side saves its cache from one release, which starts from a copy of the
// kept cache to spare the compile. Only the entries that it uses are saved.
const copyKept = `mkdir -p "$GOCACHE" "$KEPT" && cp -R "$KEPT/." "$GOCACHE" && find "$GOCACHE" -type f -exec touch -d '2 hours ago' {} +`

var saveScripts = map[string]string{
	withRepo.id: `mkdir -p "$LAB/seed" && cat >"$LAB/seed/go" <<-END
		#!/bin/bash
		[ "\$1" != build ] || { $COPY; }
		exec $(command -v go) "\$@"
		END
		chmod +x "$LAB/seed/go" && PATH=$LAB/seed:$PATH ` + withRepo.script,
	withRecipe.id: `mkdir -p "$XDG_CACHE_HOME"
		GOMODCACHE=$WHOLE GOCACHE=$USUAL go -C magefiles run github.com/magefile/mage -d .. -ldflags=-s -compile "$XDG_CACHE_HOME/mage"
		tar -c -C "$XDG_CACHE_HOME" mage | zstd -qf -T0 --long=30 -o "$LAB/mage.tar.zst"`,
	withTarball.id: copyKept + ` && ` + koBuild + ` && find "$GOCACHE" -type f -mmin +60 -delete
		tar -c -C "$XDG_CACHE_HOME" go-build mod | zstd -qf -T0 --long=30 -o "$LAB/ko.tar.zst"`,
}

type bareCase struct {
	name string
	link speed // zero for loopback
	runs int
}

// bare takes seven minutes.
func bare(l *lab) error {
	return l.raceBare(controller, []bareCase{
		{bareRunner + ", one line edited", speed{}, (l.runs + 3) / 2},
		{bareRunner + ", 1 Gbit/s and 10 ms", gigabit, (l.runs + 1) / 2},
		{bareRunner + ", 100 Mbit/s and 50 ms", slowLink, (l.runs + 1) / 4},
	}, withRepo, withRecipe, withTarball)
}

func (l *lab) raceBare(w workload, cases []bareCase, contenders ...contender) error {
	files := httptest.NewServer(http.FileServer(http.Dir(l.dir)))
	defer files.Close()
	entrants, err := l.enter(w, l.registry, contenders...)
	if err != nil {
		return err
	}
	for _, e := range entrants {
		if err := e.saveCache(w); err != nil {
			return err
		}
	}
	warmUps := 1 // so that the go command's index of the restored modules is in the cache, as from the second run on
	for _, c := range cases {
		registryHost, filesHost, err := l.through(c.link, files.Listener.Addr().String())
		if err != nil {
			return err
		}
		for _, e := range entrants {
			e.reach(registryHost)
			e.set("FILES=http://"+filesHost, "GOPROXY=off")
		}
		if err := l.race(c.name, entrants, warmUps, max(1, c.runs), (*entrant).forget); err != nil {
			return err
		}
		warmUps = 0
	}
	return l.printCacheSizes(w)
}

// saveCache stores what e's later runs restore. The kept module cache stands in for a proxy.
func (e *entrant) saveCache(w workload) error {
	home, whole := filepath.Join(e.lab.dir, "runner"), goEnv("GOMODCACHE") // a CI system gives each runner the same paths
	e.set("XDG_CACHE_HOME="+home, "GOMODCACHE="+filepath.Join(home, "mod"), "CACHE="+w.prefix+"cache", "COPY="+copyKept,
		"GOPROXY=file://"+filepath.Join(whole, "cache", "download"), "WHOLE="+whole, "USUAL="+goEnv("GOCACHE"))
	if err := e.forget(); err != nil {
		return err
	}
	return e.sh(saveScripts[e.id])
}

// through returns the addresses of the registry and of another server behind one link.
func (l *lab) through(s speed, other string) (registry, server string, _ error) {
	if s == (speed{}) {
		return l.registry, other, nil
	}
	k := newLink(s)
	registry, err := k.to(l.ctx, l.registry)
	if err != nil {
		return "", "", err
	}
	server, err = k.to(l.ctx, other)
	return registry, server, err
}

// printCacheSizes prints what a runner restores: every tag of CACHE_REPO, less the export data
// that an edit does not fetch, or one tarball.
func (l *lab) printCacheSizes(w workload) error {
	repo, err := name.NewRepository(l.registry + "/" + w.prefix + "cache")
	if err != nil {
		return err
	}
	tags, err := remote.List(repo)
	if err != nil {
		return err
	}
	fmt.Printf("| Restored for the %s | MB |\n|---|--:|\n", w.image)
	var total, apart int64
	for _, tag := range tags {
		layers, err := layersOf(repo.Tag(tag).String())
		if err != nil {
			return err
		}
		var size int64
		for _, layer := range layers {
			if layer.Annotations["build.multimage.gocache.exports"] == "" {
				size += layer.Size
			} else {
				apart += layer.Size
			}
		}
		total += size
		fmt.Printf("| %s | %.1f |\n", tag, float64(size)/1e6)
	}
	fmt.Printf("| CACHE_REPO in all | %.1f |\n", float64(total)/1e6)
	fmt.Printf("| Export data, which a new import would add | %.1f |\n", float64(apart)/1e6)
	for _, tarball := range []string{"mage", "ko"} {
		if info, err := os.Stat(filepath.Join(l.dir, tarball+".tar.zst")); err == nil {
			fmt.Printf("| %s's tarball | %.1f |\n", tarball, float64(info.Size())/1e6)
		}
	}
	fmt.Println()
	return nil
}
