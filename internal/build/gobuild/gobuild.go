// Package gobuild compiles the binaries of a set of targets.
//
// It never decides that code is up to date: it always runs go build, with the
// last binary in place so that the go command can skip the link.
package gobuild

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/oci/platform"
)

// A Request asks for the binaries of one target.
type Request struct {
	Target *config.Target
	GOOS   string
	Output func(config.Binary) string // where each binary goes
	// Overlay maps a source file's full path to a file whose bytes are compiled
	// in its place. The binary is the one that those bytes would give at that path.
	Overlay map[string]string
}

// ForImage returns the request that puts t's binaries at IMAGE/BINARY-ARCH in
// the output directory.
func ForImage(t *config.Target, goos string) Request {
	return Request{Target: t, GOOS: goos, Output: func(b config.Binary) string {
		return t.Project.Output(t.Name, b.Name+"-"+t.Platform.Name+config.ExeSuffix(goos))
	}}
}

// A Job is one run of go build. It serves every binary that shares a module
// and settings.
type Job struct {
	Command
	Platform platform.Platform
	Targets  []*config.Target
	programs []*program
	version  string // of the main module; "" if it has none
	overlay  map[string]string
}

// A program is a main package, and the files that it is wanted as.
type program struct {
	pkg, name   string
	outputs     []string
	fingerprint string // once it is compiled
}

// Plan checks what can be checked without compiling, and groups the binaries
// into as few jobs as possible.
func Plan(ctx context.Context, requests []Request) ([]*Job, error) {
	commands, err := check(ctx, requests)
	if err != nil {
		return nil, err
	}
	var jobs []*Job
	alike := map[string][]*Job{}
	for n, r := range requests {
		version := moduleVersion(r.Target.Image)
		for i, b := range r.Target.Binaries {
			command := commands[n][i]
			key := command.key() + version
			p := &program{pkg: command.Package(b), name: b.Name + config.ExeSuffix(r.GOOS)}
			// go build names its outputs itself, so namesakes need separate runs.
			at := slices.IndexFunc(alike[key], func(j *Job) bool { return j.find(p).pkg == p.pkg })
			if at < 0 {
				job := &Job{Command: command, Platform: r.Target.Platform, version: version, overlay: map[string]string{}}
				at = len(alike[key])
				alike[key] = append(alike[key], job)
				jobs = append(jobs, job)
			}
			job := alike[key][at]
			job.add(r.Target, p, r.Output(b))
			maps.Copy(job.overlay, r.Overlay)
		}
	}
	return jobs, nil
}

// check returns the command for each binary of each request.
func check(ctx context.Context, requests []Request) ([][]Command, error) {
	commands := make([][]Command, len(requests))
	byImage := map[*config.Image][]Command{}
	for n, r := range requests {
		var err error
		commands[n], err = commandsFor(r)
		if err != nil {
			return nil, err
		}
		byImage[r.Target.Image] = append(byImage[r.Target.Image], commands[n]...)
	}
	sources := &sources{}
	for n, r := range requests {
		if own := byImage[r.Target.Image]; len(own) > 0 {
			delete(byImage, r.Target.Image)
			if err := checkAmbient(r.Target.Image, own); err != nil {
				return nil, err
			}
		}
		if err := sources.check(ctx, r.Target, commands[n]); err != nil {
			return nil, err
		}
	}
	return commands, nil
}

// key is the same for commands that compile alike.
func (c Command) key() string { return fmt.Sprintf("%q %q %q", c.Dir, c.Settings, c.Flags) }

func (j *Job) mains() (packages []string) {
	for _, p := range j.programs {
		packages = append(packages, p.pkg)
	}
	return packages
}

// find returns the job's program of the same name as p, or else p.
func (j *Job) find(p *program) *program {
	if i := slices.IndexFunc(j.programs, func(q *program) bool { return strings.EqualFold(q.name, p.name) }); i >= 0 {
		return j.programs[i]
	}
	return p
}

func (j *Job) add(t *config.Target, p *program, output string) {
	held := j.find(p)
	if held == p {
		j.programs = append(j.programs, p)
	}
	if !slices.Contains(held.outputs, output) {
		held.outputs = append(held.outputs, output)
	}
	if !slices.Contains(j.Targets, t) {
		j.Targets = append(j.Targets, t)
	}
}

// Package returns b's main package as the go command, run in c.Dir, takes it.
func (c Command) Package(b config.Binary) string {
	rel, _ := filepath.Rel(c.Dir, b.Dir)
	return "./" + filepath.ToSlash(rel)
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// systems are the values of GOOS for which Go makes executables unaided.
