// Package multimage carries the files of this repository that the multimage
// program needs at run time. The Mage targets are in package targets.
package multimage

import "embed"

//go:generate go run ./internal/manual/gen magefiles/multimage.go

// Files holds the targets' source, whose comments are their manual, and the
// version.
//
//go:embed targets/*.go VERSION
var Files embed.FS
