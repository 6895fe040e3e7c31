package site

import (
	"context"
	"maps"
	"os"
	"path/filepath"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/saved"
	"github.com/stackrun/stackrun/stack/lockfile"
)

// OpenSaved takes a unit's plan, and the files that it wrote, out of the folder of saved plans, which
// may change under the run. It also names those of the files that cannot be had as they were.
func (s *Site) OpenSaved(ctx context.Context, dir string, stored saved.Unit) (plan *Plan, lacking []string, err error) {
	plan = s.withVariables(&engine.Plan{File: s.services.PrivatePath(".tfplan"), HasChanges: stored.HasChanges, Text: stored.Text})
	if stored.Deferred != "" {
		return plan, nil, nil
	}
	plan.Artifacts = stored.Artifacts
	if err := stored.Load(dir, plan.File, s.services.Workdirs); err != nil {
		return plan, nil, err
	}
	plan.elsewhere = s.services.lastBuild() != digestOf(plan)
	err = s.dir.CheckArtifacts(plan.Artifacts, func() []string { return s.dataStrings(ctx, plan) })
	if err == nil {
		plan.MayLackFiles, err = s.mayLackFiles(ctx, plan)
	}
	if err != nil || !stored.Encrypted || !stored.HasChanges {
		return plan, nil, err
	}
	if plan.Text, err = s.planText(ctx, plan); err != nil || len(s.dir.Missing(plan.Artifacts)) == 0 {
		return plan, nil, err
	}
	// The files of an encrypted plan are not stored, so a plan that is thrown away writes them again.
	again, err := s.Plan(ctx, PlanRequest{Probe: true})
	again.Discard()
	return plan, s.dir.Missing(plan.Artifacts), err
}

// planText returns the text of a plan that was made elsewhere.
func (s *Site) planText(ctx context.Context, plan *Plan) (text string, err error) {
	err = s.drive(ctx, step{command: "show", do: func(d engine.Driver) (err error) {
		text, err = engine.PlanText(ctx, d, plan.File, s.Args.EarlyVariableFlags())
		return err
	}})
	return text, err
}

// LockFile returns the providers' lock file, which a unit without providers lacks.
func (s *Site) LockFile() string {
	text, _ := os.ReadFile(filepath.Join(s.dir.Path, lockfile.Name))
	return string(text)
}

// AdoptLockFile makes init choose the providers that a saved plan was made with,
// where the checkout does not choose. It says whether they are the same.
func (s *Site) AdoptLockFile(lockFile string) (bool, error) {
	path := filepath.Join(s.dir.Path, lockfile.Name)
	present, err := os.ReadFile(path)
	if lockFile == "" || err == nil {
		return lockFile == "" || sameVersions(present, []byte(lockFile)), nil
	}
	if err := os.WriteFile(path, []byte(lockFile), 0o644); err != nil {
		return true, err
	}
	return true, s.dir.CopyLockFileBack()
}

// sameVersions compares two lock files but for their checksums, which init adds to on each platform.
func sameVersions(a, b []byte) bool {
	one, _ := lockfile.Parse(a) // what is damaged is missing, and so differs
	other, _ := lockfile.Parse(b)
	return maps.EqualFunc(one, other, func(x, y lockfile.Entry) bool { return x.Version == y.Version })
}
