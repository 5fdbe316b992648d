package fact

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The readers follow a release that never was. Its version, commit, branch and
// date look real, so that scripts can cut and compare them, and occur in no
// project, so that they are recognised wherever they end up.
const (
	Major   = "97531"
	Minor   = "86420"
	Patch   = "75319"
	Version = Major + "." + Minor + "." + Patch
	Commit  = "c0ffee5d1ce4b1dfacade8a7b6c5d4e3f2a1b0c9"
	Branch  = "branchmarker"
	Day     = "20911123"
)

// Date is when that release is made.
var Date = time.Date(2091, 11, 23, 4, 56, 7, 0, time.UTC)

// Epoch is Date in seconds.
var Epoch = strconv.FormatInt(Date.Unix(), 10)

// AnyDate matches Date in any layout: its year and month in either order, then any of its other pieces.
var AnyDate = regexp.MustCompile(`(?:2091[\W_]?(?:11|Nov)|911123|\b91\W11\W23|` +
	`(?:Fri\w*,? )?(?:23\W?(?:11|Nov\w*)|(?:11|Nov\w*)\W?23)\W{0,2}(?:04:56:07 (?:UTC )?)?2091)` +
	`(?:[^0-9A-SU-Za-z$]{0,3}(?:11|23|04|56|07|AM|UTC|GMT|Z\b|\+00:?00|\.000+))*`)

// remnant matches what a script may leave of the stand-ins by cutting them or counting on from them, outside a digest.
var remnant = regexp.MustCompile(`(?i)(?:^|[^0-9a-f])` +
	`(?:2091|04[:.-]56|045607|9753\d|864[12]\d|753[12]\d|c0ff[0-9a-f]*|` + Epoch[:7] + `\d*)(?:$|[^0-9a-f])|a1b0c9\b|` + Branch)

// HasStandIn reports whether a text holds any part of the version, commit, branch or date.
func HasStandIn(text string) bool { return remnant.MatchString(text) || AnyDate.MatchString(text) }

// An Unknown is a value that only the real release would have.
type Unknown struct {
	What string // such as `aws ecr describe-registry` or secrets.REGISTRY
	At   Origin
}

var setting = regexp.MustCompile(`^(secrets\.|vars\.|github\.|\$|the (input|user's|machine's) )`)

// IsSetting reports whether the value is a secret or a variable of the CI system, and not what a command or a step works out.
func (u Unknown) IsSetting() bool { return setting.MatchString(u.What) }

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

// LastVersion returns the numbers of the newest release, or "".
func (r Repository) LastVersion() string { return strings.TrimPrefix(r.LastTag, r.TagPrefix) }
