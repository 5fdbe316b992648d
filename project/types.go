package project

import (
	"github.com/multimage-build/multimage/internal/build"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/judge/audit"
	"github.com/multimage-build/multimage/internal/judge/diff"
	"github.com/multimage-build/multimage/internal/judge/inspect"
	"github.com/multimage-build/multimage/internal/judge/verify"
	"github.com/multimage-build/multimage/internal/kube"
	"github.com/multimage-build/multimage/internal/kube/render"
	"github.com/multimage-build/multimage/internal/publish"
)

// The keys of image.yaml, for Options.Images. Each field is the key of its name,
// and holds what would be written there; a zero field is a key that is left out.
type (
	Image   = config.Keys[string]
	Archive = config.ArchiveKeys[string]
	Base    = config.BaseKeys[string] // Ref is static, scratch or a reference
	Binary  = config.BinaryKeys[string]
	Build   = config.BuildKeys[string]
	File    = config.FileKeys[string]
	Sign    = config.SignKeys[string]
	Smoke   = config.SmokeKeys[string]
	Test    = config.TestKeys[string]
	Version = config.VersionKeys[string] // From is describe, or a version
)

// An Error is what every function here fails with. Its text ends with its Hint,
// and Mage exits with its Code. It wraps its cause, such as context.Canceled.
type Error = fault.Exit

// A Code is the exit code of an [Error].
type Code = fault.Code

// The kinds of [Error], for errors.Is.
var (
	ErrFailed       = fault.ErrFailed       // exit code 1
	ErrUsage        = fault.ErrUsage        // 2: wrong usage or settings
	ErrNotConfirmed = fault.ErrNotConfirmed // 3: nobody agreed to publish
	ErrTagTaken     = fault.ErrTagTaken     // 4: a tag holds something else
	ErrUnfit        = fault.ErrUnfit        // 5: an image does not fit an architecture
)

// An Action is what a call did with a tag.
type Action = publish.Action

// The actions.
const (
	Written   = publish.Written
	Unchanged = publish.Unchanged // it held this digest already
	Kept      = publish.Kept      // a floating tag that holds a newer version, or more architectures
)

// The parts of results. Their fields are those of the -json documents.
type (
	DistFile = build.DistFile
	Pin      = build.Pin
	Setting  = config.Setting
	TagState = publish.TagState

	Rendering     = render.Result
	RenderedImage = render.Image

	DiffReport     = diff.Report
	Difference     = diff.Difference
	DifferenceKind = diff.Kind

	InspectReport = inspect.Report
	InspectRow    = inspect.Row
	Verdict       = inspect.Verdict
	Status        = inspect.Status

	VerifyReport  = verify.Report
	VerifyImage   = verify.Image
	VerifyCopy    = verify.Copy
	VerifyTag     = verify.Tag
	VerifyProblem = verify.Problem
	VerifyCheck   = verify.Check

	AuditReport     = audit.Report
	AuditSummary    = audit.Summary
	AuditFinding    = audit.Finding
	AuditWorkload   = kube.Workload
	AuditResult     = audit.Result
	AuditUnreadable = kube.Unreadable
)

// The statuses, from the best to the worst.
const (
	OK        = inspect.OK
	Pinned    = inspect.Pinned    // a workload keeps off the architecture
	Unchecked = inspect.Unchecked // of a kind that cannot be judged
	Unknown   = inspect.Unknown   // it could not be read
	Broken    = inspect.Broken    // it will not run
)
