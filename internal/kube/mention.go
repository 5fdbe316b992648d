// Package kube finds the images that Kubernetes manifests name, and rewrites
// them. It reads only its input, in time that grows in step with it.
package kube

import (
	"fmt"
	"slices"
	"strings"
)

// A Role says what is known of how an image is used.
type Role int

// The roles.
const (
	RoleContainer Role = iota // a container, or a step of a pipeline, starts it
	RoleVolume                // a pod mounts it
	RoleSetting               // a field, a variable or an argument hands it to some program
)

// A Mention is one place that names an image, or may.
type Mention struct {
	File     string
	Line     int    // of the value that holds Image, or in a block of text of the very word; for an alias, of its anchor
	Path     string // from the top of the document, as in spec.steps[0].image
	Workload Workload

	Image string // as it is written
	// Doubt says why Image may not be what a node pulls. Such a mention must not
	// be looked up: it may be a private name, or name a host that is no registry.
	Doubt string

	Role      Role
	Container *Container // nil unless Role is RoleContainer
	Placement Placement

	inParts bool // Image is joined from several values, or a tag would be written beside it
}

// Where names the file, the line and the place in the document.
func (m Mention) Where() string { return fmt.Sprintf("%s:%d (%s)", m.File, m.Line, m.Path) }

// Guessed reports whether only its shape says that it is an image.
func (m Mention) Guessed() bool { return m.Doubt == doubtUnnamed }

// A Workload is the Kubernetes object that holds a mention. It is zero in a
// document with no kind, such as a chart's values.
type Workload struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
}

func (w Workload) String() string {
	parts := slices.DeleteFunc([]string{w.Kind, w.Namespace, w.Name}, func(s string) bool { return s == "" })
	return strings.Join(parts, "/")
}

// An Inventory is what some manifests hold.
type Inventory struct {
	Mentions   []Mention // in the order of the input
	Objects    int
	Unreadable []Unreadable

	commandBytes int
}

// An Unreadable is a file of a folder that could not be read.
type Unreadable struct {
	File   string `json:"file"`
	Reason string `json:"reason"`
	Hint   string `json:"hint,omitempty"`
}
