package config

import "github.com/multimage-build/multimage/internal/sys/lists"

// SignArgs returns the arguments for cosign sign, with substitutions made. They
// may hold secrets.
func (i *Image) SignArgs() ([]Text, error) {
	x := i.substituter("")
	args := lists.Map(i.File.Sign.Args, x.strict)
	return args, x.err
}
