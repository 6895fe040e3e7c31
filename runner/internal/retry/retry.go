// Package retry carries out a unit's errors block. Its patterns are matched against
// the whole text of a failure, also with the engine's line breaks undone. [Pause] decides
// whether there is another attempt, and waits for it; [Ignoring] finds the rule that lets a
// failure pass. The callers own the loops, since they know which failures are final.
package retry

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/stack"
)

// Matches says whether a pattern matches an error, wherever the engine wrapped its lines.
// As under Terragrunt, an engine's error ends in its exit status.
func Matches(patterns []*regexp.Regexp, err error) bool {
	text := err.Error()
	if failure, ok := errors.AsType[*engine.Error](err); ok {
		text += fmt.Sprintf("\nexit status %d", failure.ExitCode)
	}
	unwrapped := strings.Join(strings.Fields(text), " ")
	return slices.ContainsFunc(patterns, func(p *regexp.Regexp) bool { return p.MatchString(text) || p.MatchString(unwrapped) })
}

// Pause returns nil when it is time for the next attempt. If no rule allows one, it returns
// the failure. Attempts count from 1, and notice is told of the wait, with the failure's headline.
func Pause(ctx context.Context, rules []stack.Retry, attempt int, failure error, headline string, notice func(string)) error {
	at := slices.IndexFunc(rules, func(rule stack.Retry) bool { return Matches(rule.Errors, failure) })
	if at < 0 || attempt >= rules[at].MaxAttempts || ctx.Err() != nil {
		return failure
	}
	notice(fmt.Sprintf("attempt %d of %d failed (%s); trying again in %s", attempt, rules[at].MaxAttempts, headline, rules[at].Sleep))
	return Sleep(ctx, rules[at].Sleep)
}

// Sleep waits, unless ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Ignoring returns the first rule that lets a failure pass.
func Ignoring(rules []stack.Ignore, failure error) (stack.Ignore, bool) {
	for _, rule := range rules {
		if Matches(rule.Errors, failure) && !Matches(rule.Except, failure) {
			return rule, true
		}
	}
	return stack.Ignore{}, false
}

// SignalsFile is in the unit's folder.
const SignalsFile = "error-signals.json"

// WriteSignals puts a rule's signals, if it has any, where Terragrunt leaves them for other tools.
func WriteSignals(rule stack.Ignore, unitDir string) error {
	if len(rule.Signals) == 0 {
		return nil
	}
	signals, _ := cty.ObjectVal(rule.Signals).UnmarkDeep()
	text, err := ctyjson.Marshal(signals, signals.Type())
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(unitDir, SignalsFile), text, 0o644)
}
