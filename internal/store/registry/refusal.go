package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/store/login"
)

// A refusal is a registry's considered no.
type refusal struct {
	status int
	errors []transport.Diagnostic
	text   string
}

func (e *refusal) Error() string { return e.text }

// IsRefusal reports whether a registry has answered, and said no.
func IsRefusal(err error) bool {
	_, ok := errors.AsType[*refusal](err)
	return ok
}

// IsDenied reports whether err is a refusal of access.
func IsDenied(err error) bool { return refusedWith(err, http.StatusUnauthorized, http.StatusForbidden) }

func refusedWith(err error, statuses ...int) bool {
	refused, ok := errors.AsType[*refusal](err)
	return ok && slices.Contains(statuses, refused.status)
}

func refusedAs(err error, codes ...transport.ErrorCode) bool {
	refused, ok := errors.AsType[*refusal](err)
	return ok && slices.ContainsFunc(refused.errors, func(e transport.Diagnostic) bool { return slices.Contains(codes, e.Code) })
}

// quote words a registry's answer, less any credentials that it repeats.
func quote(k *login.Keychain, said *transport.Error) string {
	var text strings.Builder
	fmt.Fprintf(&text, "answered %d %s", said.StatusCode, http.StatusText(said.StatusCode))
	for _, e := range said.Errors {
		fmt.Fprintf(&text, " (%s: %s)", e.Code, e.Message)
	}
	return fmt.Sprintf("%.600s", strings.Join(strings.Fields(k.Redact(text.String())), " "))
}

// explain turns a registry's error into a refusal, with what to do about it.
func (r *remoteRepo) explain(ctx context.Context, err error) error {
	said, ok := errors.AsType[*transport.Error](err)
	if !ok {
		return withoutURL(err)
	}
	refused := &refusal{status: said.StatusCode, errors: said.Errors, text: r.at.Host + " " + quote(r.client.keychain, said)}
	failed := fault.Failed.Errorf("%w", refused)
	switch {
	case IsDenied(refused):
		return r.explainDenial(ctx, refused)
	case refusedAs(refused, transport.NameUnknownErrorCode):
		return failed.Hintf("create the repository %s first; ECR needs one for NAME and for each NAME-ARCH, unless archNaming is tag, "+
			"and Artifact Registry needs the one that follows the project", r.at)
	case refusedAs(refused, transport.BlobUploadUnknownErrorCode, transport.BlobUploadInvalidErrorCode):
		return &passingError{error: refused} // the upload was lost, and can start over
	case refusedAs(refused, transport.ManifestBlobUnknownErrorCode, transport.DigestInvalidErrorCode):
		// Its storage may lag, or another run may be storing the same blob.
		lost := failed.Hintf("the registry lost or damaged something that it was sent; run the same command again")
		return &passingError{error: lost, doubtful: true}
	case refused.status == http.StatusPreconditionFailed && said.Request != nil && said.Request.Method == http.MethodGet:
		return failed.Hintf("a policy of the registry bars reading this image; wait for its scan or signature, or relax the policy")
	case refused.status == http.StatusRequestEntityTooLarge:
		return failed.Hintf("raise the limit on the size of a request in the registry or its proxy; a layer is sent in one piece")
	case refused.status == http.StatusNotFound || refused.status == http.StatusMethodNotAllowed:
		return failed.Hintf("check that %s is a repository in a container registry, and not in a read-only mirror", r.at)
	}
	return failed.Hintf("check the registry's rules and quota for %s", r.at)
}

func (r *remoteRepo) explainDenial(ctx context.Context, refused error) error {
	found := r.login(ctx)
	switch {
	case found.Problem != nil:
		return fault.Failed.Errorf("%w, and there are no credentials: %w", refused, found.Problem)
	case found.IsEmpty() && r.at.Host == "ghcr.io":
		return fault.Failed.Errorf("%w, and there are no credentials for it", refused).
			Hintf("set GITHUB_TOKEN, or run docker login ghcr.io; it also answers so for a name that does not exist")
	case found.IsEmpty():
		return fault.Failed.Errorf("%w, and there are no credentials for it", refused).
			Hintf("run docker login %s or podman login %[1]s; some registries also answer so for a name that does not exist", r.at.Host)
	}
	failed := fault.Failed.Errorf("%w to the credentials from %s", refused, found.Source)
	switch {
	case found.Source == "GITHUB_TOKEN":
		return failed.Hintf("give the job the permission packages: write (or read, to pull), and its repository access to %s", r.at)
	case r.actions == pullOnly:
		return failed.Hintf("log in again with an account that may pull %s; some registries also answer so for a name that does not exist",
			r.at)
	}
	return failed.Hintf("log in again with an account that may push %s, and check that its project or namespace exists", r.at)
}
