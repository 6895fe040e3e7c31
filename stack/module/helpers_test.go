package module_test

import (
	"encoding/json"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack/internal/enginetest"
	"github.com/stackrun/stackrun/stack/internal/funcs"
	"github.com/stackrun/stackrun/stack/internal/syntax"
	"github.com/stackrun/stackrun/stack/module"
)

type files = enginetest.Files

func mainTF(text string) files { return files{"main.tf": text} }

// read gives the module as the runner sees it under OpenTofu.
func read(t *testing.T, f files) *module.Module {
	t.Helper()
	return readFor(t, &enginetest.Engine{Name: "tofu", Dir: enginetest.Write(t, f)})
}

func readFor(t *testing.T, e *enginetest.Engine) *module.Module {
	t.Helper()
	m, err := module.Open(e.Dir, filepath.Join(e.Dir, ".terraform"), e.Name == "tofu")
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// load gives the module as the static checks see it.
func load(t *testing.T, f files) *module.Module {
	t.Helper()
	m, err := module.Load(module.Source{Dirs: []string{enginetest.Write(t, f)}, Tofu: true})
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// value evaluates HCL, in which the name unknown has no value yet.
func value(t *testing.T, text string) cty.Value {
	t.Helper()
	expr, diags := syntax.ParseExpression("test", []byte(text))
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	v, diags := expr.Value(&hcl.EvalContext{Functions: funcs.Pure(), Variables: map[string]cty.Value{"unknown": cty.DynamicVal}})
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	return v
}

func inputs(t *testing.T, object string) map[string]cty.Value {
	t.Helper()
	return value(t, object).AsValueMap()
}

func decode[T any](t *testing.T, text string) T {
	t.Helper()
	var v T
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&v); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return v
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

// words compares a list with its elements joined by spaces.
func words(t *testing.T, what string, got []string, want string) {
	t.Helper()
	equal(t, what, strings.Join(got, " "), want)
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}
