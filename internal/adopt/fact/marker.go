package fact

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"
)

// The readers follow a release that never was. Its version, commit, branch and
// date look real, so that scripts can cut and compare them, and occur in no
// project, so that they are recognised wherever they end up.
const (
	Major   = "97531"
	Minor   = "86420"
	Version = Major + "." + Minor + ".75319"
	Commit  = "c0ffee5d1ce4b1dfacade8a7b6c5d4e3f2a1b0c9"
	Branch  = "branchmarker"
	Day     = "20911123"
)

// Date is when that release is made.
var Date = time.Date(2091, 11, 23, 4, 56, 7, 0, time.UTC)

// An Unknown is a value that only the real release would have.
type Unknown struct {
	What string // such as `aws ecr describe-registry` or secrets.REGISTRY
	At   Origin
}

// Unknowns hands out a marker for each, which is a legal word, name and tag.
type Unknowns struct{ list []Unknown }

// Marker matches what stands for an Unknown.
var Marker = regexp.MustCompile(`(?i)unknown(\d+)marker`)

// IsMarker reports whether all of a text is one.
func IsMarker(text string) bool { return text != "" && Marker.FindString(text) == text }

// Mark returns the marker of a value.
func (u *Unknowns) Mark(what string, at Origin) string {
	i := slices.IndexFunc(u.list, func(known Unknown) bool { return known.What == what })
	if i < 0 {
		i = len(u.list)
		u.list = append(u.list, Unknown{what, at})
	}
	return fmt.Sprintf("unknown%dmarker", i)
}

// In returns the first unknown value that text holds.
func (u *Unknowns) In(text string) (Unknown, bool) {
	match := Marker.FindStringSubmatch(text)
	if match == nil {
		return Unknown{}, false
	}
	i, err := strconv.Atoi(match[1])
	if err != nil || i >= len(u.list) {
		return Unknown{}, false
	}
	return u.list[i], true
}

// A Repository is what git and go.mod say of the project.
type Repository struct {
	Top       string // the folder that nothing is read above, with slashes
	Root      string // the project's folder, with slashes
	Slug      string // OWNER/NAME, or "" if it is not known
	LastTag   string // of the newest release, or ""
	TagPrefix string // what stands before the numbers in such a tag
	Annotated bool   // whether git describe sees it without --tags
	Branch    string // the default branch
}

// Tag returns the git tag of the release that the readers follow.
func (r Repository) Tag() string { return r.TagPrefix + Version }
