package inspect

import (
	"errors"
	"slices"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/judge/check"
	"github.com/multimage-build/multimage/internal/oci/rootfs"
)

// A Status is the outcome of a check.
type Status string

// The statuses, from the best to the worst.
const (
	OK        Status = "ok"
	Pinned    Status = "pinned"    // a workload keeps off the architecture
	Unchecked Status = "unchecked" // it cannot be judged, or it depends on how it is run
	Unknown   Status = "unknown"   // it could not be read
	Broken    Status = "broken"    // it will not run
)

var ranking = []Status{OK, Pinned, Unchecked, Unknown, Broken}

// Worse returns the worse of s and t.
func (s Status) Worse(t Status) Status {
	if slices.Index(ranking, t) > slices.Index(ranking, s) {
		return t
	}
	return s
}

// A Verdict is what is known of one image on one platform.
type Verdict struct {
	Status      Status `json:"status"`
	Reason      string `json:"reason,omitempty"` // for any status but ok
	Hint        string `json:"hint,omitempty"`
	Program     string `json:"program,omitempty"`     // what a runtime would execute
	ProgramArch string `json:"programArch,omitempty"` // by the last ELF header on the way
	// Needs lists the capabilities that a container must be given for it to start.
	Needs []string `json:"needs,omitempty"`

	// NotFound means that it is broken only because a command is not there.
	NotFound bool `json:"-"`
}

// Failure returns the verdict that an error stands for.
func Failure(err error) Verdict {
	v := Verdict{Status: Unknown, Reason: err.Error(), Hint: fault.HintOf(err)}
	switch {
	case fault.CodeOf(err) == fault.Unfit:
		v.Status = Broken
		v.NotFound = check.IsNotFound(err)
	case errors.Is(err, rootfs.ErrClosed):
		v.Status = Unchecked
	}
	return v
}

func outcome(start check.Start, err error) Verdict {
	v := Verdict{Status: OK}
	if err != nil {
		v = Failure(err)
	} else if start.Doubt != "" {
		v = Verdict{Status: Unchecked, Reason: start.Doubt}
	}
	v.Program, v.ProgramArch = start.Program, start.Processor
	v.Needs = start.Needs.Names()
	return v
}

// Err returns the error with which v ends a run, or nil if it does not.
func (v Verdict) Err(what string) error {
	code := fault.Failed
	switch v.Status {
	case Broken:
		code = fault.Unfit
	case Unknown:
	default:
		return nil
	}
	return code.Errorf("%s: %s", what, v.Reason).Hintf("%s", v.Hint)
}
