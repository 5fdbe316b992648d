package kube

import (
	"fmt"
	"strings"
)

// A place is where a value stands, with what it inherits from those around it.
type place struct {
	source   *source
	path     []byte
	workload Workload
	key      string // the nearest key above it, in lower case
	name     string // what it is called: its key, or the variable or flag whose value it is
	doubt    string // of every mention here
	pod      *pod   // the nearest settings for pods
	inSecret bool
	// custom means that something other than Kubernetes reads it first, and may
	// fill in a placeholder.
	custom bool
}

// A path is cut at this length. No place keeps its bytes while a sibling is
// read, so they can share them.
const maxPathLength = 1024

func (p place) below(key string) place {
	if len(p.path) > 0 {
		p.path = append(p.path, '.')
	}
	p.name = clip(key)
	p.path = append(p.path, p.name...)
	p.key = strings.ToLower(p.name)
	return p
}

func (p place) item(index int) place {
	p.path = fmt.Appendf(p.path, "[%d]", index)
	return p
}

// clip cuts text at a length that no valid name or image reference reaches.
func clip(s string) string {
	s = strings.TrimSpace(s)
	return strings.ToValidUTF8(s[:min(len(s), maxWordLength)], "")
}
