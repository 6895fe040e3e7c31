package stack_test

import (
	"fmt"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack"
)

// onStack has a unit app that depends on the stack net: vpc, quiet without outputs, and zone.a.
func onStack(t *testing.T, arguments, inputs string) tree {
	return newTree(t, "catalog/unit\napp\n-- catalog/quiet/main.tf --\n-- catalog/quiet/terragrunt.hcl --\n"+
		"-- catalog/zone/terragrunt.stack.hcl --\n"+component("unit", "a", "catalog/unit", "")+
		"-- net/terragrunt.stack.hcl --\n"+component("unit", "vpc", "catalog/unit", "")+component("unit", "quiet", "catalog/quiet", "")+component("stack", "zone", "catalog/zone", "")+
		"-- app/terragrunt.hcl --\ninputs = { v = "+inputs+" }\ndependency \"net\" {\n config_path = \"../net\"\n"+arguments+"\n}\n")
}

// edgesAndReads writes each edge as "unit:output", with * for all outputs and ! for order alone.
func edgesAndReads(u *stack.Unit) string {
	var edges []string
	for _, d := range u.Dependencies {
		edge := path.Base(d.Unit.Path) + map[bool]string{true: "*"}[d.ReadsAll] + map[bool]string{true: "!"}[d.Kind == stack.Order]
		for _, read := range d.Reads {
			edge += ":" + read.Name
		}
		edges = append(edges, edge)
	}
	return strings.Join(edges, " ")
}

func TestADependencyOnAStackIsAnEdgeToEachUnit(t *testing.T) {
	ownName := func(d *stack.Dependency, _ stack.Mocks) (cty.Value, error) {
		if path.Base(d.Unit.Path) == "a" {
			return cty.DynamicVal, nil
		}
		return cty.ObjectVal(map[string]cty.Value{"id": cty.StringVal(path.Base(d.Unit.Path))}), nil
	}
	for reference, want := range map[string][2]string{
		".vpc.id":        {"vpc:id quiet a", `"vpc"`},
		`["vpc"]`:        {"vpc* quiet a", `{"id":"vpc"}`},
		".zone.a.id":     {"vpc quiet a:id", `"?"`},
		".zone":          {"vpc quiet a*", `{"a":"?"}`},
		"":               {"vpc* quiet! a*", `{"vpc":{"id":"vpc"},"zone":{"a":"?"}}`},
		`[lower("VPC")]`: {"vpc* quiet! a*", `{"id":"vpc"}`},
	} {
		tr := onStack(t, "", "dependency.net.outputs"+reference)
		equal(t, edgesAndReads(tr.only("app")), want[0])
		equal(t, inputs(t, tr.evaluate("app", stack.Request{Outputs: ownName})), `{"v":`+want[1]+`}`)
	}
	equal(t, edgesAndReads(onStack(t, "skip_outputs = true", "1").only("app")), "vpc! quiet! a!")

	tr := onStack(t, "", "1")
	tr.write("app/terragrunt.hcl", `dependency "net" { config_path = "../net/terragrunt.stack.hcl" }`)
	equal(t, edgesAndReads(tr.only("app")), "vpc quiet a")

	tr.must(os.Symlink("net", tr.path("link")))
	tr.write("app/terragrunt.hcl", `dependency "net" { config_path = "../link" }`)
	equal(t, tr.only("app").Dependencies[0].Unit.Path, "../net/.terragrunt-stack/vpc")
}

func TestEachUnitOfAStackHasItsOwnMocks(t *testing.T) {
	tr := onStack(t, `mock_outputs = { vpc = { id = "v" }, zone = { a = { id = "a" } } }`, "[dependency.net.outputs.vpc.id, dependency.net.outputs.zone.a.id]")
	equal(t, inputs(t, tr.evaluate("app", stack.Request{Outputs: mocksOnly})), `{"v":["v","a"]}`)
}

func TestReferencesIntoAStackAreChecked(t *testing.T) {
	const mocked = "mock_outputs = { vpc = { idd = 1 } }\nmock_outputs_allowed_terraform_commands = [\"%s\"]"
	for _, c := range []struct{ arguments, reference, want string }{
		{"", "dependency.net.outputs.vpc.id", ""},
		{"", "try(dependency.net.outputs.vpcc.id, dependency.net.outputs.vpc.idd, 1)", ""},
		{"", "dependency.net.outputs.zone.a.idd", `zone/.terragrunt-stack/a has no output "idd"`},
		{"", "dependency.net.outputs.id", `The stack ../net has no unit "id"`},
		{"", "dependency.net.outputs.zone.b.id", `The stack ../net has no unit "b"`},
		{fmt.Sprintf(mocked, "plan"), "dependency.net.outputs.vpc.idd", "Only a mock has that name"},
		{fmt.Sprintf(mocked, "apply"), "dependency.net.outputs.vpc.idd", ""},
	} {
		tr := onStack(t, c.arguments, c.reference)
		s, err := tr.try("app", stack.Query{})
		if err == nil {
			err = s.Check(t.Context()).Err()
		}
		if c.want == "" {
			tr.must(err)
		} else {
			says(t, err, "terragrunt.hcl:1", c.want)
		}
	}
}

func TestFaultsOfADependencyOnAStack(t *testing.T) {
	for more, want := range map[string]string{
		"unit \"zone\" {\n source = \"../catalog/unit\"\n path = \"other\"\n}":                                                    `has a unit and a stack named "zone"`,
		component("unit", "self", "catalog/unit", "autoinclude {\n dependency \"all\" { config_path = get_terragrunt_dir() }\n}"): "Dependency cycle",
		component("unit", "lost", "nowhere", ""):                                                                                  `"lost" cannot be generated`,
	} {
		tr := onStack(t, "", "1")
		tr.write("net/terragrunt.stack.hcl", tr.read("net/terragrunt.stack.hcl")+more)
		_, err := tr.try("app", stack.Query{})
		says(t, err, want)
	}
}

func TestAChangeInAStackReachesThoseThatDependOnIt(t *testing.T) {
	tr := onStack(t, "", "dependency.net.outputs.vpc.id")
	tr.commit()
	equal(t, paths(tr.pick("app", sinceMain).Units), "")
	tr.write("catalog/zone/terragrunt.stack.hcl", component("unit", "a", "catalog/unit", "values = { a = 1 }"))
	equal(t, paths(tr.pick("app", sinceMain).Units), ".")
}
