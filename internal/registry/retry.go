package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/multimage-build/multimage/internal/fault"
)

// Patience says how long a registry is waited for.
type Patience struct {
	Attempts     int           // of one operation
	FirstWait    time.Duration // between attempts; it doubles each time
	LongestWait  time.Duration
	Silence      time.Duration // with no byte either way, an attempt has failed
	GiveUp       time.Duration // no attempt starts this long after the first failure
	Unreachable  time.Duration // the same, for a host that has never answered
	LongestAsked time.Duration // the cap on one Retry-After
	TotalAsked   time.Duration // and on their sum, which counts toward nothing else
}

// DefaultPatience makes a dead registry an error within 70 seconds.
var DefaultPatience = Patience{
	Attempts:     12,
	FirstWait:    100 * time.Millisecond,
	LongestWait:  4 * time.Second,
	Silence:      20 * time.Second,
	GiveUp:       30 * time.Second,
	Unreachable:  3 * time.Second,
	LongestAsked: time.Minute,
	TotalAsked:   5 * time.Minute,
}

// A passingError is a failure that trying again may cure.
type passingError struct {
	error
	asked time.Duration // by Retry-After
}

func (e *passingError) Unwrap() error { return e.error }

// retry is the only retry layer. It repeats a whole operation, not a request:
// a broken upload cannot be continued, and a broken body comes after the
// request has succeeded.
func (h *host) retry(ctx context.Context, operation func() error) error {
	p := h.options.Patience
	wait, totalAsked := p.FirstWait, time.Duration(0)
	var firstFailure time.Time
	for attempt := 1; ; attempt++ {
		err := operation()
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		passing, ok := errors.AsType[*passingError](err)
		if !ok {
			return err
		}
		if attempt == 1 {
			firstFailure = time.Now()
		}
		limit := p.GiveUp
		if !h.answered.Load() {
			limit = p.Unreachable
		}
		asked := min(passing.asked, p.LongestAsked)
		pause := max(asked, wait+rand.N(wait/4+1))
		if totalAsked += asked; attempt >= p.Attempts || time.Since(firstFailure)+pause-totalAsked > limit || totalAsked > p.TotalAsked {
			// Not wrapped, so that an operation around this one does not retry it again.
			return fault.Failed.Errorf("gave up on %s after %d attempts: %s", h.name, attempt, passing.Error()).
				Hintf("check the host's name, the network and the registry's status; running the same command again is safe")
		}
		h.options.Notef("%s: %v; waiting %.1fs to try again", h.name, passing, pause.Seconds())
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		wait = min(2*wait, p.LongestWait)
	}
}

// busy returns a passingError if resp says to come back later.
func busy(resp *http.Response, now time.Time) error {
	switch code := resp.StatusCode; {
	case code == http.StatusNotImplemented || code == http.StatusHTTPVersionNotSupported:
		return nil
	case code != http.StatusRequestTimeout && code != http.StatusTooManyRequests && code < 499:
		return nil
	}
	err := &passingError{error: fmt.Errorf("answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))}
	after := strings.TrimSpace(resp.Header.Get("Retry-After"))
	if seconds, bad := strconv.ParseUint(after, 10, 32); bad == nil || errors.Is(bad, strconv.ErrRange) {
		err.asked = time.Duration(seconds) * time.Second
	} else if date, bad := http.ParseTime(after); bad == nil {
		if theirs, bad := http.ParseTime(resp.Header.Get("Date")); bad == nil {
			now = theirs // their clock may differ from ours
		}
		err.asked = max(0, date.Sub(now))
	}
	return err
}

// networkError marks a failed exchange as passing, unless it is sure to recur.
func networkError(err error) error {
	if dns, ok := errors.AsType[*net.DNSError](err); ok && dns.IsNotFound {
		return fault.Failed.Errorf("%w", err).Hintf("check the spelling of the registry's host")
	}
	if _, local := errors.AsType[*sourceError](err); local || errors.Is(err, io.EOF) || isTLSRefusal(err) || speaksPlainHTTP(err) {
		return err
	}
	return &passingError{error: err}
}

// A sourceError comes from the data being uploaded, not from the network.
type sourceError struct{ error }

func (e *sourceError) Unwrap() error { return e.error }
