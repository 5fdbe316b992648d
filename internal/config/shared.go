package config

// ReadText returns a file of the project as UTF-8, or refuses one that is too
// large to be written by hand.
func ReadText(root, name string) (string, error) { return readText(root, name) }

// IsMain reports whether the project's folder dir holds a main package.
func IsMain(root, dir string) bool { return isMain(root, dir) }
