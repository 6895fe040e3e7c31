package planner

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestWhichFilesAWriteMayChange(t *testing.T) {
	root := t.TempDir()
	at := func(name string) string { return filepath.Join(root, name) }
	named := func(name string) Write { return Write{Unit: "net", Path: withoutLinks(at(name))} }
	program := Write{Unit: "net", Program: `"./login.sh >listed.txt"`}
	for name, c := range map[string]struct {
		read  string
		write Write
		stale bool
	}{
		"the very file":                  {`file("ROOT/out/a")`, named("out/a"), true},
		"another":                        {`file("ROOT/out/b")`, named("out/a"), false},
		"one that is not there yet":      {`fileexists("ROOT/out/a")`, named("out/a"), true},
		"one that is copied from a unit": {`file("${path.module}/a")`, named("env/app/a"), true},
		"or from beside its module":      {`file("${path.module}/../shared/a")`, named("modules/shared/a"), true},
		"a search that finds it":         {`fileset("ROOT", "out/*")`, named("out/a"), true},
		"one that does not":              {`fileset("ROOT", "out/*.pem")`, named("out/a"), false},
		"a path that is not known":       {`file(provider::a::path())`, named("out/a"), true},
		"but lies in the module":         {`file("${path.module}/${provider::a::path()}")`, named("out/a"), false},
		"a program, and a file outside":  {`file("ROOT/out/a")`, program, true},
		"and the module's own":           {`file("${path.module}/a")`, program, false},
		"and a versioned one":            {`file("ROOT/kept/a")`, program, false},
		"that it names":                  {`file("ROOT/kept/listed.txt")`, program, true},
		"and an absent one above a unit": {`fileexists("ROOT/env/settings.yaml")`, program, false},
	} {
		t.Run(name, func(t *testing.T) {
			unit := unitOf(t, `resource "a" "db" { x = `+strings.ReplaceAll(c.read, "ROOT", root)+` }`)
			unit.Files = Files{Writes: map[Write]bool{c.write: true}, Dir: at("cache/modules/app"), Origins: []string{at("env/app"), at("modules/app")}, Own: []string{at("cache")},
				Versioned: func(path string) bool { return filepath.Dir(path) == at("kept") }}
			found := unit.Lookups(detailsOf(t, state{"a.db": ""}, "no-op a.db"), nil)
			if (found.Reason != "") != c.stale || (len(found.Unplanned) == 1) != c.stale {
				t.Errorf("got %+v", found)
			}
		})
	}
}
