package config

import (
	"strings"

	"github.com/multimage-build/multimage/internal/sys/lists"
)

// SignArgs returns the arguments for cosign sign, with substitutions made. They
// may hold secrets.
func (i *Image) SignArgs() ([]Text, error) {
	x := i.substituter("")
	args := lists.Map(i.File.Sign.Args, x.strict)
	return args, x.err
}

// TestFlags returns test.flags, with substitutions made.
func (i *Image) TestFlags() ([]string, error) {
	x := i.substituter("")
	flags := lists.Map(i.File.Test.Flags, x.strict)
	if len(flags) > 0 && !strings.HasPrefix(flags[0].Value, "-") {
		return nil, flags[0].Errorf("%q is not a flag", flags[0].Value).Hintf("write each as -NAME or -NAME=VALUE; every package is tested")
	}
	return Values(flags), x.err
}
