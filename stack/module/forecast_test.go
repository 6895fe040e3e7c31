package module_test

import (
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack/module"
)

func TestFates(t *testing.T) {
	const common = `
variable "ids" { type = set(string) }
variable "map" { type = map(string) }
resource "a" "new" {}
resource "a" "calm" {}
resource "a" "first" { for_each = var.ids }
locals { both = concat(["kept"], [a.new.id]) }
module "m" {
  source   = "./m"
  for_each = toset(local.both)
  ids      = [each.key, a.new.id]
}
module "one" {
  source = "./m"
  ids    = local.both
}
`
	const child = `
variable "ids" { type = list(string) }
resource "a" "x" { for_each = toset(var.ids) }
output "set" { value = toset(var.ids) }`
	for _, c := range []struct {
		body, address string
		want          module.Fate
	}{
		{`for_each = toset(local.both)`, `a.x["kept"]`, module.Stays},
		{`for_each = toset(local.both)`, `a.x["old"]`, module.Goes},
		{`for_each = var.ids`, `a.x["kept"]`, module.Stays},
		{`for_each = var.ids`, `a.x["old"]`, module.Goes},
		{`for_each = var.map`, `a.x["old"]`, module.MayGo},
		{`for_each = merge({ kept = 1 }, var.map)`, `a.x["kept"]`, module.Stays},
		{`for_each = merge({ kept = 1 }, var.map)`, `a.x["old"]`, module.MayGo},
		{`for_each = { for id in local.both : "${id}-a" => id }`, `a.x["kept-a"]`, module.Stays},
		{`for_each = { for id in local.both : "${id}-a" => id }`, `a.x["old-a"]`, module.Goes},
		{`for_each = { for k, v in { kept = "x", old = a.new.id } : k => v if v != "" }`, `a.x["kept"]`, module.Stays},
		{`for_each = { for k, v in { kept = "x", old = a.new.id } : k => v if v != "" }`, `a.x["old"]`, module.MayGo},
		{`for_each = a.calm.id == "calm" ? toset(compact(local.both)) : []`, `a.x["kept"]`, module.Stays},
		{`for_each = toset([a.calm.id, a.new.id])`, `a.x["calm"]`, module.Stays},
		{`for_each = a.first`, `a.x["kept"]`, module.Stays},
		{`for_each = toset(keys(a.first))`, `a.x["old"]`, module.MayGo},
		{`for_each = module.one.set`, `a.x["kept"]`, module.Stays},
		{`for_each = toset(["now"])`, `a.x["old"]`, module.Goes},
		{`for_each = provider::a::keys()`, `a.x["old"]`, module.Stays},
		{`count = length(distinct(local.both))`, `a.x[0]`, module.Stays},
		{`count = length(distinct(local.both))`, `a.x[1]`, module.MayGo},
		{`count = a.new.id == "" ? 0 : 1`, `a.x[0]`, module.MayGo},
		{`v = var.ids`, `a.x`, module.MayDiffer},
		{`v = provider::a::f(var.ids)`, `a.x`, module.MayDiffer},
		{`v = provider::a::f(a.calm.id)`, `a.x`, module.Stays},
		{`v = a.new.id`, `a.x`, module.Stays}, // which the plan has had as unknown
		{`v = a.first["kept"].id`, `a.x`, module.MayDiffer},
		{`depends_on = [a.first]`, `a.x`, module.Stays},
		{``, `a.dropped`, module.Goes},
		{``, `module.m["kept"].a.x["kept"]`, module.Stays},
		{``, `module.m["kept"].a.x["old"]`, module.Goes},
		{``, `module.m["old"].a.x["old"]`, module.Goes},
	} {
		m := load(t, files{"main.tf": common + `resource "a" "x" { ` + c.body + ` }`, "m/main.tf": child})
		forecast := m.Forecast(module.Facts{
			Given:       module.Given{Inputs: map[string]cty.Value{"ids": value(t, `["kept", unknown]`), "map": cty.DynamicVal}},
			Substituted: []string{"ids", "map"},
			Instance: func(address string) (cty.Value, module.Trust) {
				switch name := strings.TrimPrefix(address, "a."); name {
				case "new":
					return value(t, `{ id = unknown }`), module.Exact
				case "calm":
					return value(t, `{ id = "calm" }`), module.Exact
				}
				return cty.DynamicVal, module.Doubtful
			},
		})
		equal(t, c.address+" of "+c.body, forecast.Fate(c.address), c.want)
	}
}
