package fault

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the known word that a misspelt one most resembles.
func Nearest(word string, known []string) string {
	const longest = 64 // bounds the work; no known word comes near it
	word = strings.ToLower(word[:min(len(word), longest)])
	best, least := "", 0
	for _, k := range known {
		d := levenshtein.ComputeDistance(word, strings.ToLower(k))
		if best == "" || d < least {
			best, least = k, d
		}
	}
	return best
}
