package config

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/fault"
)

// otherToolsKeys gives our key for what Docker, ko and GoReleaser call by another name.
var otherToolsKeys = map[string]string{
	"platforms": "arch", "architectures": "arch", "goarch": "arch",
	"builds": "binaries", "image": "name", "repository": "registry",
	"command": "cmd", "environment": "env", "expose": "ports", "copy": "files",
	"src": "from", "source": "from", "dst": "to", "dest": "to", "chown": "owner", "chmod": "mode",
}

// hintForKey says what may have been meant by a key that is not among the known ones of its mapping.
func hintForKey(name string, known []string) string {
	if ours := otherToolsKeys[strings.ToLower(name)]; slices.Contains(known, ours) {
		return fmt.Sprintf("did you mean %s?", ours)
	}
	if places := placesOf(name); len(places) > 0 {
		return fmt.Sprintf("%s goes %s", name, strings.Join(places, ", or "))
	}
	return fmt.Sprintf("did you mean %s? The keys here are %s", fault.Nearest(name, known), strings.Join(known, ", "))
}

// placesOf words where in the file a key of that name is known.
func placesOf(name string) (places []string) {
	has := func(keys map[string]reflect.StructField) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(keys)), func(key string) bool { return strings.EqualFold(key, name) })
	}
	top := keysOf(reflect.TypeFor[File]())
	if has(top) {
		places = append(places, "at the top level, with no indentation")
	}
	for _, key := range slices.Sorted(maps.Keys(top)) {
		inner := top[key].Type
		if inner.Kind() == reflect.Pointer || inner.Kind() == reflect.Slice {
			inner = inner.Elem()
		}
		if inner.Kind() == reflect.Struct && has(keysOf(inner)) {
			places = append(places, "under "+key)
		}
	}
	return places
}

// keysOf returns the fields of a struct by their keys.
func keysOf(t reflect.Type) map[string]reflect.StructField {
	keys := map[string]reflect.StructField{}
	for field := range t.Fields() {
		if key := field.Tag.Get("key"); key != "" {
			keys[key] = field
		}
	}
	return keys
}
