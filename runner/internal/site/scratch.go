package site

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/stack/module"
)

// A scratch is a twin of the working directory, whose plans can never be applied. The zero value is none.
type scratch struct {
	dir string
	// files and env are how it differs. One that is made within it keeps them.
	files map[string][]byte
	env   map[string]string
	// originals has the folder of each child module that it has a copy of, by the copy's.
	originals map[string]string
}

func (s *Site) inScratch(session *engine.Session) {
	session.Dir = cmp.Or(s.scratch.dir, session.Dir)
	maps.Copy(session.Env, s.scratch.env)
}

// nameOriginals makes an engine's error speak of the user's files, and not of their copies.
func (s scratch) nameOriginals(err error) {
	if failure, ok := errors.AsType[*engine.Error](err); ok {
		failure.Text = module.WithoutPlaceholders(failure.Text)
		for copied, original := range s.originals {
			failure.Text = strings.NewReplacer(hint.Relative(s.dir, copied)+"/", original+"/", copied+"/", original+"/").Replace(failure.Text)
		}
	}
}

// EnterScratch moves planning to a twin of the working directory, in which the inputs that
// are not known yet are true unknowns, as are these outputs of terraform_remote_state
// blocks, and to which files are added. Both are named as for [module.Module.WithUnknowns].
// It fails with [module.ErrNeededEarly] if the engine must know one of the inputs before it plans.
func (s *Site) EnterScratch(outputs map[string]cty.Value, added map[string][]byte) (leave func(), err error) {
	files, err := s.filesWithUnknowns(outputs)
	if err != nil {
		return nil, err
	}
	for name, text := range added {
		if files[name] == nil { // both may copy a child, and only the first has its unknowns
			files[name] = text
		}
	}
	if len(files) == 0 {
		return func() {}, nil
	}
	outer, twin := s.scratch, scratch{files: map[string][]byte{}, env: map[string]string{}}
	maps.Copy(files, outer.files)
	maps.Copy(twin.env, outer.env)
	ofChildren := map[string][]byte{}
	for name, text := range files {
		if strings.Contains(name, "/") {
			ofChildren[name] = text
		} else {
			twin.files[name] = text
		}
	}
	dataDir := s.services.PrivatePath(".data")
	if len(ofChildren) > 0 {
		twin.env["TF_DATA_DIR"] = dataDir
		if twin.originals, err = replaceChildren(dataDir, cmp.Or(outer.env["TF_DATA_DIR"], s.dataDir()), ofChildren); err != nil {
			return nil, err
		}
	}
	var remove func()
	if twin.dir, remove, err = s.dir.Scratch(twin.files); err != nil {
		return nil, err
	}
	s.scratch = twin
	return func() {
		s.scratch = outer
		remove()
		os.RemoveAll(dataDir) // or else it goes with the private folder
	}, nil
}

// replaceChildren makes a twin of a data folder, whose list of modules leads to these copies.
func replaceChildren(twin, original string, files map[string][]byte) (originals map[string]string, err error) {
	modules := filepath.Join(twin, "modules")
	for name, text := range files {
		path := filepath.Join(modules, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, text, 0o600)); err != nil {
			return nil, err
		}
	}
	entries, err := os.ReadDir(original)
	for _, entry := range entries {
		if entry.Name() != "modules" {
			err = errors.Join(err, os.Symlink(filepath.Join(original, entry.Name()), filepath.Join(twin, entry.Name())))
		}
	}
	manifest, readErr := module.ReadManifest(original)
	if err := cmp.Or(err, readErr); err != nil {
		return nil, err
	}
	originals = map[string]string{}
	for i, installed := range manifest.Modules {
		if copied := filepath.Join(modules, "module."+strings.ReplaceAll(installed.Key, ".", ".module.")); exists(copied) {
			originals[copied], manifest.Modules[i].Dir = installed.Dir, copied
		}
	}
	return originals, manifest.Write(twin)
}

// LacksEarlyVariable says that not even init can run before an input is known.
func (s *Site) LacksEarlyVariable() bool {
	_, err := s.filesWithUnknowns(nil)
	return errors.Is(err, module.ErrNeededEarly)
}

func (s *Site) filesWithUnknowns(outputs map[string]cty.Value) (map[string][]byte, error) {
	if len(s.Args.Variables.Unknown)+len(outputs) == 0 {
		return map[string][]byte{}, nil
	}
	values := map[string]cty.Value{}
	maps.Copy(values, outputs)
	for _, name := range s.Args.Variables.Unknown {
		values[name] = s.Args.Inputs[name]
	}
	return s.Module.WithUnknowns(values)
}
