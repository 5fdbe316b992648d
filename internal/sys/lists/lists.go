// Package lists holds what the standard package slices lacks.
package lists

// Filter returns a new list of the items that keep accepts, in their order. It is nil only if list is.
func Filter[T any](list []T, keep func(T) bool) []T {
	kept := list[:0:0]
	for _, item := range list {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// Map returns what f makes of each item. It is nil only if list is.
func Map[T, R any](list []T, f func(T) R) []R {
	if list == nil {
		return nil
	}
	made := make([]R, len(list))
	for i, item := range list {
		made[i] = f(item)
	}
	return made
}
