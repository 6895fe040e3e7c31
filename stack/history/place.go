package history

// This file says whose a state is, by where it is kept.

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/backend"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/unit"
)

// A place is where a unit, past or present, keeps its state.
type place struct {
	backend.Answer
	// computed says that the files alone do not tell: it takes a program, or the outputs of another unit.
	computed bool
	// broken says that the unit's files have faults in any environment.
	broken bool
}

func (p place) isKnown() bool { return !p.Partial && p.State().Name != "" }

// placeOf goes beyond the files where they do not tell, so it may fetch the module and run programs.
func (h *History) placeOf(ctx context.Context, u *unit.Unit) place {
	return h.places.Get(u, func() place {
		ctx := context.WithoutCancel(ctx) // the answer is kept
		p := place{Answer: unit.FactsOf(ctx, u).State}
		if !u.Plain && !p.isKnown() {
			in := inspectBackend(ctx, u)
			setup := in.Setup()
			p.computed, p.broken = lang.Lacks(in.Config, "remote_state", "generate.", "extra_arguments."), in.Err != nil
			if p.computed {
				if config, err := u.Evaluate(ctx, unit.Request{Command: "output", SkipInputs: true, Aside: true}); err == nil {
					setup.Config = config
				}
			}
			if !p.broken {
				p.Answer = setup.Resolve()
			}
		}
		p.Key = unit.ProjectOf(u).RealPaths(p.Key)
		return p
	})
}

// inspectBackend fetches a unit's module only if the backend may be there.
func inspectBackend(ctx context.Context, u *unit.Unit) *unit.Static {
	if in := unit.Inspect(ctx, u); in.Module != nil || in.Config.Backend != nil || lang.Lacks(in.Config, "remote_state") {
		return in
	}
	return unit.InspectRemote(ctx, u)
}

// HasState reports whether any unit of the project keeps its state at a location. One, which may be nil, does not count.
func (h *History) HasState(ctx context.Context, at backend.Location, except *unit.Unit) bool {
	return h.holderOf(ctx, at, except) != nil
}

func (h *History) holderOf(ctx context.Context, at backend.Location, except *unit.Unit) *unit.Unit {
	if at.Kind == "" {
		return nil
	}
	for _, u := range h.AllUnits(ctx) {
		if u != except && backend.Compare(at, h.placeOf(ctx, u).Location) >= backend.Likely {
			return u
		}
	}
	return nil
}

// TakerOf returns the unit that has a past one's state, as after a rename that kept its key; or nil.
func (h *History) TakerOf(ctx context.Context, old *unit.Unit) *unit.Unit {
	return h.holderOf(ctx, h.placeOf(ctx, old).Location, nil)
}

// IsTaken is [History.HasState] for the state of a past unit.
func (h *History) IsTaken(ctx context.Context, old, except *unit.Unit) bool {
	return h.HasState(ctx, h.placeOf(ctx, old).Location, except)
}

// IsWorkspaceTaken is [History.IsTaken] for another workspace of that unit's backend.
func (h *History) IsWorkspaceTaken(ctx context.Context, old *unit.Unit, workspace string, except *unit.Unit) bool {
	config := h.placeOf(ctx, old).Config
	config.Workspace = workspace
	at := config.Locate()
	at.Key = unit.ProjectOf(old).RealPaths(at.Key)
	return h.HasState(ctx, at, except)
}

// AreApart reports whether a past unit was of another layer or account than u, so that a run of u need not be able to read its state.
func (h *History) AreApart(ctx context.Context, u, old *unit.Unit) bool {
	if knownToDiffer(u.Layer, old.Layer) || InOtherAccounts(ctx, u, old) {
		return true
	}
	// A store of its own is such a sign while other units use it. Without those, the unit may have changed stores.
	own, there := h.placeOf(ctx, u).Location, h.placeOf(ctx, old).Location
	return own.Kind == there.Kind && backend.CompareStores(own, there) == backend.Different && h.UsesStore(ctx, there)
}

// UsesStore reports whether any unit of the project keeps its state in the bucket, or on the server, of a location.
func (h *History) UsesStore(ctx context.Context, at backend.Location) bool {
	return slices.ContainsFunc(h.AllUnits(ctx), func(u *unit.Unit) bool { return backend.ShareStore(at, h.placeOf(ctx, u).Location) })
}

// InOtherAccounts reports whether two units assume roles of different accounts.
func InOtherAccounts(ctx context.Context, a, b *unit.Unit) bool {
	return knownToDiffer(accountOf(ctx, a), accountOf(ctx, b))
}

func knownToDiffer(a, b string) bool { return a != "" && b != "" && a != b }

// accountOf returns that of the role which a unit assumes, or "".
func accountOf(ctx context.Context, u *unit.Unit) string {
	if role, err := u.Role(ctx, unit.Request{Command: "output", Offline: true}); err == nil && role != nil {
		if parts := strings.Split(role.ARN, ":"); len(parts) > 4 {
			return parts[4]
		}
	}
	return ""
}

// choices lists the values by which the run's environment and variables may choose a unit's state.
func choices(ctx context.Context, f *backendFiles, kind string) (values []string) {
	env := map[string]string{}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if env[name] = value; strings.Contains(f.code, `"`+name+`"`) || f.byVariables && strings.HasPrefix(name, "TF_VAR_") {
			values = append(values, value)
		}
	}
	for _, value := range backend.Environment(kind, env) {
		_, address, _ := strings.Cut(value, "://")
		values = append(values, address)
	}
	for _, pair := range unit.Inspect(ctx, f.unit).Setup().Flags.Values("var") {
		if _, value, _ := strings.Cut(pair, "="); f.byVariables {
			values = append(values, value)
		}
	}
	return slices.DeleteFunc(values, func(value string) bool { return value == "" })
}

// byChoice compares the names of two states. has says that today's holds a value which the old one
// lacks, and suffices that the old name is today's with something else in the place of that value.
func byChoice(now, old string, values []string) (has, suffices bool) {
	for _, value := range values {
		if strings.Count(now, value) <= strings.Count(old, value) {
			continue
		}
		has = true
		for at := range now {
			after, found := strings.CutPrefix(now[at:], value)
			rest, starts := strings.CutPrefix(old, now[:at])
			suffices = suffices || found && starts && strings.HasSuffix(rest, after)
		}
	}
	return has, suffices
}

// readApart reports whether a unit and a past one have a dependency of one name on different producers, whose outputs no file shows.
func (h *History) readApart(ctx context.Context, u, past *unit.Unit) bool {
	for _, ours := range unit.Declared(ctx, u).Dependencies {
		for _, theirs := range unit.Declared(ctx, past).Dependencies {
			producer := unit.ProjectOf(past).RealPaths(theirs.Path)
			if !ours.OrderOnly && ours.Name == theirs.Name && producer != u.ID && !slices.Contains(h.EarlierIDs(ours.Path), producer) {
				return true
			}
		}
	}
	return false
}
