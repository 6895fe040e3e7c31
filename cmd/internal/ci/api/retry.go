package api

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	attempts = 5
	// maxWait is the longest pause for a rate limit. Beyond it a runner would be
	// paid to sleep.
	maxWait = 5 * time.Minute
)

// A statusError is an answer that says no, for another reason than a rate limit.
type statusError int

func (e statusError) Error() string { return fmt.Sprintf("%d %s", int(e), http.StatusText(int(e))) }

// Refused reports whether the thing is not there, or not there for this token.
// Both systems answer 404 for either.
func Refused(err error) bool {
	status, ok := errors.AsType[statusError](err)
	return ok && slices.Contains([]statusError{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusGone}, status)
}

func (c *Client) call(ctx context.Context, method, path string, body []byte) (answer, error) {
	got, err := c.retry(ctx, method, path, body)
	if err != nil {
		return answer{}, fmt.Errorf("%s %s: %w", method, c.base+path, err)
	}
	return got, nil
}

func (c *Client) retry(ctx context.Context, method, path string, body []byte) (answer, error) {
	if !strings.HasPrefix(c.base, "http") {
		return answer{}, errors.New("the job's environment gives no address for the API")
	}
	for attempt := 1; ; attempt++ {
		got, err := c.callOnce(ctx, method, path, body)
		wait := got.wait(attempt)
		again := method != http.MethodPost
		switch {
		case err != nil:
		case len(got.body) > maxBodyBytes:
			return got, fmt.Errorf("the answer is larger than %d MiB", maxBodyBytes>>20)
		case got.status/100 == 2:
			return got, nil
		case got.rateLimited():
			err = fmt.Errorf("the API's rate limit is used up until %s", time.Now().Add(wait).UTC().Format("15:04 UTC"))
			again = true
		default:
			err = statusError(got.status)
			again = again && got.status >= http.StatusInternalServerError
		}
		if !again || attempt == attempts || wait > maxWait {
			return got, err
		}
		if err := c.sleep(ctx, wait); err != nil {
			return got, err
		}
	}
}

// rateLimited tells a limit from a missing permission, which GitHub also answers with 403.
func (a answer) rateLimited() bool {
	return a.status == http.StatusTooManyRequests || a.status == http.StatusForbidden &&
		(a.header.Get("Retry-After") != "" || a.allowanceUsed() || strings.Contains(string(a.body), "rate limit"))
}

func (a answer) allowanceUsed() bool { return a.header.Get("X-Ratelimit-Remaining") == "0" }

// wait is the pause that the server asks for, or else one that doubles. Its
// random part keeps the jobs of a wave from coming back together.
func (a answer) wait(attempt int) time.Duration {
	if seconds, err := strconv.ParseUint(a.header.Get("Retry-After"), 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if reset, err := strconv.ParseInt(a.header.Get("X-Ratelimit-Reset"), 10, 64); err == nil && a.allowanceUsed() {
		return max(0, time.Until(time.Unix(reset, 0))) + time.Second
	}
	if a.rateLimited() {
		return time.Minute
	}
	return time.Second<<(attempt-1) + rand.N(time.Second)
}

func sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(pause):
		return nil
	}
}
