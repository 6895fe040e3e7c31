package runner

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/runner/internal/bootstrap"
	"github.com/stackrun/stackrun/runner/internal/site"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/backend"
)

// Storage tells, a line each, of the buckets and lock tables that the selected units need.
type Storage struct {
	// Missing is what [Run.Bootstrap] would make, Made what it has made, and Present what was there.
	Missing, Made, Present []string
	// ByHand is what other backends than S3 need.
	ByHand []string
}

// Bootstrap makes the S3 buckets and DynamoDB tables that the selected units' backends name,
// if confirm agrees or is nil. It changes none that exists.
func (r *Run) Bootstrap(ctx context.Context, confirm func(Storage) (bool, error)) (storage Storage, err error) {
	err = r.within(func() error {
		missing, err := r.surveyStorage(ctx, &storage)
		if err != nil || len(missing) == 0 {
			return err
		}
		if confirm != nil {
			if agreed, err := confirm(storage); err != nil {
				return err
			} else if !agreed {
				return ErrDeclined
			}
		}
		for _, item := range missing {
			if err := ctx.Err(); err != nil {
				return err
			}
			r.notice("", "making %s", item.Name)
			// An interrupt must not leave a bucket without its protections.
			if err := item.Make(context.WithoutCancel(ctx)); err != nil {
				return fmt.Errorf("%s: %w", item.Name, err)
			}
			storage.Made, storage.Missing = append(storage.Made, storage.Missing[0]), storage.Missing[1:]
		}
		return nil
	})
	return storage, err
}

// A need is a unit's backend, and the credentials that it is reached with.
type need struct {
	kind     string
	settings bootstrap.Settings
	env      map[string]string
	at       stack.Position
}

func (r *Run) surveyStorage(ctx context.Context, storage *Storage) (missing []bootstrap.Item, err error) {
	var found findings
	var needs sync.Map
	inParallel(r, r.selected, func(u *unit) {
		found.addError(u, r.withTimeout(ctx, u.activity, func(ctx context.Context) error {
			n, err := r.needOf(ctx, u)
			needs.Store(u, n)
			return err
		}))
	})
	asked, listed := map[string]bool{}, map[string][]string{}
	for _, u := range r.selected {
		stored, _ := needs.Load(u)
		n, _ := stored.(need)
		delete(n.settings, "key") // in which alone most units differ
		question := fmt.Sprintf("%s %#v", n.kind, n.settings) + fmt.Sprint(n.env)
		if asked[question] || ctx.Err() != nil {
			continue
		}
		asked[question] = true
		if n.kind != "s3" {
			if advice := r.secrets.Redact(bootstrap.Advice(n.kind, n.settings)); advice != "" && !slices.Contains(storage.ByHand, advice) {
				storage.ByHand = append(storage.ByHand, advice)
			}
			continue
		}
		items, err := bootstrap.Survey(ctx, n.settings, n.env)
		if err != nil {
			found.add(&stack.Problem{Unit: u.Path, Position: n.at, Summary: err.Error()})
			continue
		}
		for _, item := range items {
			traits, known := listed[item.ID]
			switch line := r.secrets.Redact(item.Name); {
			case known && !slices.Equal(traits, append(item.Traits, item.Name)) && item.Make != nil:
				found.add(&stack.Problem{Unit: u.Path, Position: n.at, Summary: "another unit describes " + line + " differently",
					Detail: "Make their remote_state blocks agree, or select only the unit whose settings are to hold."})
			case known:
			case item.Make == nil:
				storage.Present = append(storage.Present, line)
				if item.Warning != "" {
					r.warn("", "%s", item.Warning)
				}
			default:
				missing = append(missing, item)
				storage.Missing = append(storage.Missing, strings.TrimSuffix(line+": "+r.secrets.Redact(strings.Join(item.Traits, ", ")), ": "))
			}
			listed[item.ID] = append(slices.Clone(item.Traits), item.Name)
		}
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return missing, found.sorted().Err()
}

// needOf reads no state, since there may be no bucket to read one from.
func (r *Run) needOf(ctx context.Context, u *unit) (n need, err error) {
	if excluded, err := r.selection.Exclusion(ctx, u.Unit, "apply"); excluded != "" || err != nil || u.LocalState(ctx) {
		return n, err
	}
	e := &evaluation{reading: r.inspecting("init")}
	e.skipInputs = true
	request, err := r.request(ctx, u, e)
	if err != nil {
		return n, err
	}
	request.Outputs = nil
	if e.config, err = u.Evaluate(ctx, request); err != nil {
		return n, err
	}
	r.learnConfigSecrets(e.config)
	n.env, n.settings = request.Env, bootstrap.Settings{}
	switch remoteState := e.config.Backend; {
	case !backend.CanLocate(e.config):
		r.warn(u.Path, "its backend depends on the outputs of other units, so nothing is made for it")
	case remoteState == nil:
		err = r.visit(ctx, u, e, site.ForState, func(s *site.Site) error {
			switch answer := s.Backend().Resolve(); {
			case answer.Partial:
				r.warn(u.Path, "nothing is made for its backend, as %s", answer.Doubt)
			case len(s.Module.BackendVariables()) > 0 || !cty.ObjectVal(answer.Config.Settings).IsWhollyKnown():
				r.warn(u.Path, "its backend is completed by variables, so nothing is made for it: make its bucket by hand")
			default:
				n.kind, n.settings = cmp.Or(answer.Config.Kind, "local"), answer.Config.Settings
			}
			return nil
		})
	case !remoteState.DisableInit:
		n.kind, n.at = remoteState.Type, remoteState.At
		setup := backend.Setup{Config: e.config, Dirs: []string{u.Dir}, BackendConfig: u.BackendConfig, Flags: u.flagsAmong(ctx, r.mode.flags)}
		maps.Copy(n.settings, setup.ResolveBlock(nil).Config.Settings)
		maps.Copy(n.settings, remoteState.Bootstrap)
	}
	return n, err
}
