package stack_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/stack"
)

func TestAReadThatFailsUnderTryMakesNoEdge(t *testing.T) {
	const (
		tries  = consumer + "locals { v = try(read_terragrunt_config(\"../shared/s.hcl\").inputs.id, \"fallback\") }\ninputs = { v = local.v }\n-- shared/s.hcl --\n"
		usesDB = "inputs = { id = dependency.db.outputs.id }\n"
	)
	for shared, want := range map[string]string{
		readsDB + usesDB: `1 {"v":"7"}`,
		readsDB + "inputs = { id = dependency.db.outputs.idd }":      `1 {"v":"fallback"}`,
		strings.Replace(readsDB, "../db", "../../db", 1) + usesDB:    `0 {"v":"fallback"}`,
		readsDB + usesDB + `locals { a = file("absent") }`:           `0 {"v":"fallback"}`,
		readsDB + usesDB + `locals { a = tonumber("not a number") }`: `0 {"v":"fallback"}`,
	} {
		tr := newTree(t, tries+shared)
		s := tr.pick("app", stack.Query{})
		equal(t, summaries(s.Check(t.Context())), "")
		equal(t, fmt.Sprint(len(s.Units[0].Dependencies), " ", inputs(t, tr.evaluate("app", dbOutputs))), want)
	}

	// Outputs must never be read out of order, nor passed over.
	tr := newTree(t, tries+readsDB+usesDB+`locals { a = file("late") }`)
	app := tr.only("app")
	tr.write("shared/late", "")
	_, err := app.Evaluate(t.Context(), dbOutputs)
	says(t, err, "s.hcl:1: The dependency was not known when the run was ordered")
}

func TestMarkGlobAsRead(t *testing.T) {
	const files = "a [1]/app\n-- a [1]/app/c/a.y --\n-- a [1]/app/c/d.y --\n-- a [1]/app/c/d/a.y --\n-- a [1]/app/c/d/e/a.y --\n-- top.y --\n"
	tr := newTree(t, files)
	matches := func(arguments string) (*stack.Config, error) {
		tr.write("a [1]/app/terragrunt.hcl", `inputs = { v = join(" ", [for f in mark_glob_as_read(`+arguments+`) : trimprefix(f, "${get_terragrunt_dir()}/")]) }`)
		return tr.only("a [1]/app").Evaluate(t.Context(), stack.Request{})
	}
	for arguments, want := range map[string]string{
		`"${get_terragrunt_dir()}/c/*"`: "c/a.y c/d.y",
		`"c/**"`:                        "c/a.y c/d/a.y c/d/e/a.y c/d.y",
		`"c/**.y"`:                      "c/a.y c/d/a.y c/d/e/a.y c/d.y",
		`"c/**/*.y"`:                    "c/d/a.y c/d/e/a.y",
		`"c/**/a.y"`:                    "c/a.y c/d/a.y c/d/e/a.y",
		`"c/{*.y,**/*.y}"`:              "c/a.y c/d/a.y c/d/e/a.y c/d.y",
		`"c/a.y"`:                       "c/a.y",
		`"c/d"`:                         "",
		`"absent/*"`:                    "",
		`"../../*.y"`:                   tr.path("top.y"),
	} {
		config, err := matches(arguments)
		tr.must(err)
		equal(t, arguments+": "+config.Inputs["v"].AsString(), arguments+": "+want)
	}
	for arguments, want := range map[string]string{
		`"/{*.y}"`:                         "starts outside",
		`"--terragrunt-boundary=c", "*.y"`: "starts outside",
		`"c/[a"`:                           "is not closed",
		`"a", "b"`:                         "it takes one pattern",
	} {
		_, err := matches(arguments)
		says(t, err, want)
	}
}

func TestFilesThatAGlobMarksAffectTheUnit(t *testing.T) {
	tr := newTree(t, "app\n-- app/terragrunt.hcl --\nlocals { files = mark_glob_as_read(\"../data/{*.y,**/*.y}\") }\n-- data/old.y --\n")
	tr.commit()
	for file, want := range map[string]string{"data/old.y": "app", "data/new.y": "app", "data/a/b/new.y": "app", "data/new.txt": ""} {
		tr.write(file, "edit")
		equal(t, file+": "+paths(tr.pick("", sinceMain).Units), file+": "+want)
		tr.git("checkout", "-q", ".")
		tr.git("clean", "-qfd")
	}
	tr.must(os.Remove(tr.path("data/old.y")))
	equal(t, paths(tr.pick("", sinceMain).Units), "app")
}
