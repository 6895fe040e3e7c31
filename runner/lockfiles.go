package runner

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/site"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/lockfile"
)

// Locking says what [Run.LockProviders] does.
type Locking struct {
	// Upgrade takes the newest versions that the constraints allow.
	Upgrade bool
	// Platforms, such as "darwin_arm64", are those to add hashes for.
	Platforms []string
	// Check writes nothing.
	Check bool
}

// A LockFile is the dependency lock file of one folder, and what has changed in it or would.
type LockFile struct {
	// Path is the folder's, which its instances share.
	Path    string           `json:"path"`
	Changes []ProviderChange `json:"changes"`
}

// A ProviderChange is a version that has moved. From is "" for a new provider, and To for
// one that is needed no more. They are equal if only hashes were added.
type ProviderChange struct {
	Provider string `json:"provider"`
	From     string `json:"from"`
	To       string `json:"to"`
}

var platformName = regexp.MustCompile(`^[a-z0-9]+_[a-z0-9]+$`)

// LockProviders writes or checks the lock files of the selected units that have providers. Like [Run.Validate] it
// needs no backend, state or credentials. With an error for some units, it returns the files of the others.
func (r *Run) LockProviders(ctx context.Context, how Locking) (files []LockFile, err error) {
	for _, platform := range how.Platforms {
		if !platformName.MatchString(platform) {
			return nil, fmt.Errorf("%q is no platform: write OS_ARCH, such as linux_amd64 or darwin_arm64", platform)
		}
	}
	err = r.within(func() error {
		r.services.Anonymous = true
		var mu sync.Mutex
		var faults findings
		relocker := &site.Relocker{Upgrade: how.Upgrade, Platforms: how.Platforms}
		inParallel(r, r.byLockFile(ctx), func(sharers []*unit) {
			for _, u := range sharers {
				err := r.withTimeout(ctx, u.activity, func(ctx context.Context) error {
					changes, err := r.relock(ctx, u, relocker, how)
					if err == nil && changes != nil {
						mu.Lock()
						defer mu.Unlock()
						files = append(files, LockFile{hint.Relative(r.project.Dir, u.Dir), changes})
					}
					return err
				})
				if err != nil {
					faults.add(r.engineProblems(u, err)...)
				}
			}
		})
		return cmp.Or(ctx.Err(), faults.sorted().Err())
	})
	slices.SortFunc(files, func(a, b LockFile) int { return cmp.Compare(a.Path, b.Path) })
	return files, err
}

// byLockFile has one unit for each folder, in groups that share a lock file through links and so must take turns.
func (r *Run) byLockFile(ctx context.Context) [][]*unit {
	groups := map[string][]*unit{}
	for _, u := range r.selected {
		if excluded, _ := r.selection.Exclusion(ctx, u.Unit, "init"); excluded != "" { // a fault shows later
			r.notice(u.Path, "not locked: %s", excluded)
			continue
		}
		path := filepath.Join(u.Dir, lockfile.Name)
		if target, err := filepath.EvalSymlinks(path); err == nil {
			path = target
		}
		if !slices.ContainsFunc(groups[path], func(other *unit) bool { return other.Dir == u.Dir }) {
			groups[path] = append(groups[path], u)
		}
	}
	return slices.SortedFunc(maps.Values(groups), func(a, b []*unit) int { return cmp.Compare(a[0].Path, b[0].Path) })
}

// relock returns nil for a unit that has no providers, and never had.
func (r *Run) relock(ctx context.Context, u *unit, relocker *site.Relocker, how Locking) (changes []ProviderChange, err error) {
	e, err := r.evaluateForLock(ctx, u)
	if err != nil {
		return nil, err
	}
	if !u.Plain && !e.config.CopyLockFile {
		r.notice(u.Path, "copy_terraform_lock_file is false, so only its working directory has a lock file")
		if how.Check {
			return nil, nil
		}
	}
	err = r.visit(ctx, u, e, site.ForVerbatim, func(s *site.Site) error {
		return relocker.Renew(ctx, s, func(before, after []byte) (bool, error) {
			if len(before)+len(after) > 0 {
				changes = providerChanges(before, after, !how.Check || len(how.Platforms) > 0)
			}
			if !e.lacks("generate") {
				return !how.Check, nil
			}
			unknown := strings.Join(e.config.Unknown, ", ")
			if i := slices.IndexFunc(changes, func(c ProviderChange) bool { return c.To == "" }); i >= 0 {
				return false, fmt.Errorf("cannot tell whether it still needs %s, as %s needs outputs or credentials\nRun %s, which has both",
					changes[i].Provider, unknown, hint.Command("run", u.Path, "--", "init", "-upgrade"))
			}
			r.warn(u.Path, "it was locked without the files that need outputs or credentials: %s", unknown)
			return !how.Check, nil
		})
	})
	return changes, err
}

// evaluateForLock does its best to get the generated files, which may name providers. Their other
// values do not matter. It runs the unit's programs only if placeholders for outputs are not enough.
func (r *Run) evaluateForLock(ctx context.Context, u *unit) (*evaluation, error) {
	e, err := r.evaluateAlone(ctx, u, true)
	if err != nil {
		return nil, err
	}
	if e.lacks("generate") {
		e.generateWithPlaceholders(ctx, u)
	}
	if e.lacks("generate", "terraform") {
		if fuller, err := r.evaluateAlone(ctx, u, false); err == nil && len(fuller.config.Unknown) < len(e.config.Unknown) {
			e = fuller
		}
	}
	return e, nil
}

func (e *evaluation) generateWithPlaceholders(ctx context.Context, u *unit) {
	config, err := u.Evaluate(ctx, stack.Request{Command: e.command, Offline: true, SkipInputs: true,
		Outputs: func(d *stack.Dependency, _ stack.Mocks) (cty.Value, error) {
			placeholders := map[string]cty.Value{}
			for _, read := range d.Reads {
				placeholders[read.Name] = cty.StringVal("cGxhY2Vob2xkZXI=") // base64, as a cluster's certificate is often decoded
			}
			return cty.ObjectVal(placeholders), nil
		}})
	if err == nil && !(&evaluation{config: config}).lacks("generate") {
		e.config.Generate = config.Generate
		e.config.Unknown = slices.DeleteFunc(slices.Clone(e.config.Unknown), func(name string) bool { return strings.HasPrefix(name, "generate") })
	}
}

// providerChanges is never nil.
func providerChanges(before, after []byte, withHashes bool) []ProviderChange {
	was, _ := lockfile.Parse(before) // the engine has read both
	is, _ := lockfile.Parse(after)
	all := maps.Clone(was)
	maps.Copy(all, is)
	changes := []ProviderChange{}
	for _, address := range slices.Sorted(maps.Keys(all)) {
		from, to := was[address], is[address]
		if from.Version != to.Version || withHashes && !slices.Equal(from.Hashes, to.Hashes) {
			changes = append(changes, ProviderChange{address, from.Version, to.Version})
		}
	}
	return changes
}
