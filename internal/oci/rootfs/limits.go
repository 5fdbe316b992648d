package rootfs

import (
	"errors"
	"fmt"
)

// Limits on one layer, which bound the time and memory that somebody else's
// image takes. The layers that one question reads may together be twice as large.
const (
	MaxEntries    = 500_000
	maxTextBytes  = 64 << 20 // of names, link targets and account files together
	maxUnpacked   = 32 << 30
	maxZstdWindow = 128 << 20
	maxReaders    = 4 // layers of one image that are read at once
	maxPath       = 4096
	maxAccounts   = 1 << 20 // of one passwd or group file
)

// A Bulk is how much one or more layers hold.
type Bulk struct {
	Entries int   `json:"entries"`
	Text    int   `json:"text"`
	Content int64 `json:"content"`
}

func (b *Bulk) add(more Bulk) {
	b.Entries, b.Text, b.Content = b.Entries+more.Entries, b.Text+more.Text, b.Content+more.Content
}

// check refuses more than the given number of full layers.
func (b Bulk) check(what string, layers int) error {
	switch {
	case b.Entries > layers*MaxEntries:
		return fmt.Errorf("%s passes the limit of %d entries", what, layers*MaxEntries)
	case b.Text > layers*maxTextBytes:
		return fmt.Errorf("%s passes the limit of %d MiB of names", what, layers*maxTextBytes>>20)
	case b.Content > int64(layers)*maxUnpacked:
		return fmt.Errorf("%s unpacks to more than the limit of %d GiB", what, int64(layers)*maxUnpacked>>30)
	}
	return nil
}

// An effort counts the work of following paths, in bytes looked at. Links let
// a small layer ask for a great deal of it.
type effort int

const (
	maxEffort  = 1 << 30
	stepEffort = 64 // of any step, however short its path
)

var errTooManySteps = errors.New("its paths and links pass the limit of steps that are followed")

func (e *effort) spend(bytes int) error {
	*e += effort(stepEffort + bytes)
	if *e > maxEffort {
		return errTooManySteps
	}
	return nil
}
