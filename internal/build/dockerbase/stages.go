package dockerbase

import (
	"maps"
	"strconv"
	"strings"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/sys/lists"
)

// A stage is what one FROM and the steps below it depend on.
type stage struct {
	name     string
	parent   *stage // nil unless FROM names a stage
	foreign  bool   // its platform is not the one being built
	env      variables
	args     variables
	uses     []use
	sources  []string // patterns in the context
	runs     bool
	download bool
}

// A use is a stage or an image that an instruction names.
type use struct {
	instruction
	written, name string
	foreign       bool
}

// stages reads a Dockerfile for one target.
type stages struct {
	given  variables // base.args
	global variables // set before the first FROM
	list   []*stage
	named  map[string]*stage
}

func readStages(lines []string, t *config.Target) *stages {
	p := t.Platform
	s := &stages{given: variables{}, named: map[string]*stage{}, global: variables{
		"TARGETPLATFORM": p.String(), "TARGETOS": "linux", "TARGETARCH": p.GoArch, "TARGETVARIANT": p.Variant,
	}}
	for _, arg := range t.Base.Dockerfile.Args {
		s.given[arg.Name] = arg.Value
	}
	for _, in := range scan(lines) {
		switch {
		case in.verb == "FROM" && len(in.words) > 0:
			s.begin(in, p.String())
		case len(s.list) > 0:
			s.step(s.list[len(s.list)-1], in)
		case in.verb == "ARG":
			s.declare(s.global, in.words, "")
		}
	}
	return s
}

func (s *stages) begin(in instruction, platform string) {
	st := &stage{env: variables{}, args: variables{}}
	from := use{instruction: in, written: in.words[0], name: scope{s.global}.expand(in.words[0])}
	st.parent = s.named[strings.ToLower(from.name)]
	if st.parent != nil {
		st.foreign = st.parent.foreign
		// Engines differ on whether a stage inherits arguments, so those stay unknown.
		maps.Copy(st.env, st.parent.env)
	}
	for _, stated := range in.flag("platform") {
		st.foreign = scope{s.global}.expand(stated) != platform
	}
	from.foreign = st.foreign
	if st.parent == nil && from.name != "scratch" {
		st.uses = append(st.uses, from)
	}
	if len(in.words) > 2 {
		st.name = in.words[2]
		s.named[strings.ToLower(st.name)] = st
	}
	s.named[strconv.Itoa(len(s.list))] = st
	s.list = append(s.list, st)
}

// declare applies an ARG line. One with no value anywhere is set to unset.
func (s *stages) declare(into variables, words []string, unset string) {
	for _, word := range words {
		name, value, hasDefault := strings.Cut(word, "=")
		if given, ok := s.given[name]; ok {
			into[name] = given
		} else if hasDefault {
			into[name] = scope{into}.expand(value)
		} else if global, ok := s.global[name]; ok {
			into[name] = global
		} else if strings.HasPrefix(name, "BUILD") { // BUILDARCH and the like
			into[name] = unknown
		} else {
			into[name] = unset
		}
	}
}

func (s *stages) step(st *stage, in instruction) {
	switch in.verb {
	case "ARG":
		s.declare(st.args, in.words, unknown) // the base image may set it
		for _, word := range in.words {
			name, _, _ := strings.Cut(word, "=")
			if st.env[name] != "" {
				st.args[name] = unknown // engines differ on which of the two wins
			}
		}
	case "ENV":
		set := variables{}
		for i, word := range in.words {
			name, value, paired := strings.Cut(word, "=")
			if !paired && i == 0 {
				set[name] = st.expand(strings.Join(in.words[1:], " "))
				break
			}
			set[name] = st.expand(value)
		}
		for name, value := range set {
			st.env[name] = value
			delete(st.args, name)
		}
	case "COPY", "ADD":
		if from := in.flag("from"); len(from) > 0 {
			st.use(in, from[0])
			return
		}
		for _, word := range in.words[:max(0, len(in.words)-1)] {
			source := st.expand(word)
			if in.verb == "ADD" && (strings.Contains(source, "://") || strings.HasPrefix(source, "git@")) {
				st.download = true
			} else {
				st.sources = append(st.sources, source)
			}
		}
	case "RUN":
		st.runs = true
		for _, mount := range in.flag("mount") {
			st.mount(in, mount)
		}
	}
}

func (st *stage) expand(word string) string { return scope{st.args, st.env}.expand(word) }

func (st *stage) use(in instruction, written string) {
	st.uses = append(st.uses, use{instruction: in, written: written, name: st.expand(written), foreign: st.foreign})
}

func (st *stage) mount(in instruction, mount string) {
	kind, source, from := "bind", ".", ""
	for field := range strings.SplitSeq(strings.NewReplacer(`"`, "", "'", "").Replace(mount), ",") {
		key, value, _ := strings.Cut(field, "=")
		switch strings.ToLower(key) {
		case "type":
			kind = strings.ToLower(value)
		case "source", "src":
			source = value
		case "from":
			from = value
		}
	}
	if from != "" {
		st.use(in, from)
	} else if kind == "bind" {
		st.sources = append(st.sources, st.expand(source))
	}
}

// needed returns the stages that last depends on, and last, in the file's order.
func (s *stages) needed(last *stage) []*stage {
	seen := map[*stage]bool{}
	for queue := []*stage{last}; len(queue) > 0; queue = queue[1:] {
		st := queue[0]
		if st == nil || seen[st] {
			continue
		}
		seen[st] = true
		queue = append(queue, st.parent)
		for _, u := range st.uses {
			if strings.Contains(u.name, unknown) {
				return s.list // it could be any of them
			}
			queue = append(queue, s.stageOf(u))
		}
	}
	return lists.Filter(s.list, func(st *stage) bool { return seen[st] })
}

// stageOf returns the stage that u names, or nil if it names an image.
func (s *stages) stageOf(u use) *stage {
	if u.verb == "FROM" { // begin has looked among the earlier stages
		return nil
	}
	return s.named[strings.ToLower(u.name)]
}
