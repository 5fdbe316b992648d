package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/sys/lists"
)

// A Setting is a value in force, with where it came from.
type Setting struct {
	Name   string `json:"name"`
	Value  string `json:"value"`
	Origin string `json:"origin"`
}

func setting(name string, t Text) Setting { return Setting{name, t.Value, t.Origin.String()} }

// Settings lists what applies to the whole project.
func (p *Project) Settings() []Setting {
	env := p.Host.Env
	date := Text{Value: p.Date.Format(time.RFC3339), Origin: env.text("SOURCE_DATE_EPOCH").Origin}
	var list []Setting
	if p.Git.Commit != "" {
		git := Origin{Other: "git"}
		list = append(list, setting("commit", Text{p.Git.Commit, git}))
		date = date.or(Text{date.Value, git})
	}
	list = append(list, setting("date", date))
	for _, name := range []string{"GOARCH", "GOOS", "CONFIRM", "INSECURE_REGISTRIES", "JOBS", "CACHE_REPO", "REFRESH_BASES"} {
		if t := env.text(name); t.IsSet() {
			list = append(list, setting(name, t))
		}
	}
	return list
}

// Settings lists the image's keys that have a value, as they were written.
func (i *Image) Settings() []Setting {
	file := i.File
	file.Arch = []Text{{strings.Join(platform.Names(i.Arch), " "), i.ArchOrigin}}
	if i.DistOnly {
		file.Arch, file.ArchNaming, file.Base = nil, Text{}, nil
	}
	file.Build.Tags, file.Version, file.Tag, file.Registry = i.BuildTags, nil, Text{}, nil
	for n, registry := range i.Registries {
		written := i.File.Registry[min(n, len(i.File.Registry)-1)] // one REGISTRY may list several
		file.Registry = append(file.Registry, Text{registry.String(), written.Origin})
	}
	if file.Sign != nil { // cosign's arguments may hold secrets
		file.Sign = &SignKeys[Text]{Args: []Text{{"(not shown)", append(slices.Clip(file.Sign.Args), Text{Origin: i.Origin})[0].Origin}}}
	}
	list := []Setting{setting("version", i.Version), setting("tag", i.Tag)}
	return appendSettings(list, "", reflect.ValueOf(file))
}

func appendSettings(list []Setting, name string, v reflect.Value) []Setting {
	below := func(key string) string { return strings.Trim(name+"."+key, ".") }
	if t, ok := reflect.TypeAssert[Text](v); ok {
		if t.IsSet() {
			list = append(list, setting(name, t))
		}
		return list
	}
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			list = appendSettings(list, name, v.Elem())
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			list = appendSettings(list, below(field.Tag.Get("key")), value)
		}
	case reflect.Slice:
		for i := range v.Len() {
			item := name
			if v.Len() > 1 {
				item = fmt.Sprintf("%s[%d]", name, i)
			}
			list = appendSettings(list, item, v.Index(i))
		}
	case reflect.Map:
		for _, key := range slices.Sorted(slices.Values(lists.Map(v.MapKeys(), reflect.Value.String))) {
			list = appendSettings(list, below(key), v.MapIndex(reflect.ValueOf(key)))
		}
	}
	return list
}
