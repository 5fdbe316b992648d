package config

import (
	"strings"

	"github.com/multimage-build/multimage/internal/sys/lists"
)

// TestFlags returns test.flags, with substitutions made.
func (i *Image) TestFlags() ([]string, error) {
	x := i.substituter("")
	flags := lists.Map(i.File.Test.Flags, x.strict)
	if len(flags) > 0 && !strings.HasPrefix(flags[0].Value, "-") {
		return nil, flags[0].Errorf("%q is not a flag", flags[0].Value).Hintf("write each as -NAME or -NAME=VALUE; every package is tested")
	}
	return Values(flags), x.err
}

// ImagesOrDefaults returns the images or, where there is none, one that has only the keys of images/defaults.yaml.
func (p *Project) ImagesOrDefaults() ([]*Image, error) {
	if len(p.Images) > 0 {
		return p.Images, nil
	}
	common, err := p.defaultsAsImage()
	return []*Image{common}, err
}
