package backend

import (
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"
)

// locate reads "KIND name=value...". A value of ? is unknown, $NAME is a variable, and @ the workspace.
func locate(text string) Location {
	words, env := strings.Fields(text), map[string]string{}
	c := Config{Kind: words[0], Settings: map[string]cty.Value{}, Dir: "/unit", Getenv: func(name string) string { return env[name] }}
	for _, word := range words[1:] {
		name, given, _ := strings.Cut(word, "=")
		value := cty.StringVal(given)
		if given == "?" {
			value = cty.DynamicVal
		}
		switch outer, member, nested := strings.Cut(name, "."); {
		case name == "@":
			c.Workspace, c.AnyWorkspace = given, given == "?"
		case name[0] == '$':
			env[name[1:]] = given
		case nested:
			c.Settings[outer] = cty.ObjectVal(map[string]cty.Value{member: value})
		default:
			c.Settings[name] = value
		}
	}
	return c.Locate()
}

func TestName(t *testing.T) {
	for config, want := range map[string]string{
		"local":                       "local:/unit/terraform.tfstate",
		"local path=ignored @=w":      "local:/unit/terraform.tfstate.d/w/terraform.tfstate",
		"local path=?":                "",
		"s3 bucket=b key=k @=default": "s3://b/k",
		"s3 bucket=b key=k @=w":       "s3://b/env:/w/k",
		"s3 bucket=b key=k @=?":       "",
		"s3 bucket=b":                 "",
		"s3 key=k":                    "",
		"gcs bucket=b prefix=p @=w":   "gs://b/p/w.tfstate",
		"oss bucket=b prefix=p @=w":   "oss:b/p/w/terraform.tfstate",
		"consul path=p @=w":           "consul:p-env:w",
		"azurerm storage_account_name=s container_name=c key=k @=w": "azurerm:s/c/kenv:w",
		"remote organization=o workspaces.prefix=net- @=w":          "remote:o/net-w",
		"cloud organization=o workspaces.name=n @=?":                "remote:o/n",
		"http address=https://user:secret@host/state?token=secret":  "http://host/state",
		"s3 bucket=b key=k workspace_key_prefix= @=w":               "s3://b/w/k",
		"pg conn_str=secret": "",
		"pg conn_str=postgres://u:secret@host/db schema_name=s": "pg:host/db/s.states/default",
		"kubernetes secret_suffix=s host=?":                     "",
		"unheard_of key=k":                                      "",
	} {
		if got := locate(config).State().Name; got != want {
			t.Errorf("%s is at %q, want %q", config, got, want)
		}
	}
}

func TestCompare(t *testing.T) {
	const bucket, secret = "s3 bucket=b key=k ", "kubernetes secret_suffix=s "
	for _, c := range []struct {
		a, b string
		want Match
	}{
		{bucket + "region=a", bucket + "region=b", Same},
		{bucket + "@=w", "s3 bucket=b key=env:/w/k", Same},
		{bucket + "endpoint=http://one/", bucket + "endpoints.s3=https://one", Same},
		{bucket + "endpoint=http://one", bucket + "endpoint=http://two", Possible},
		{bucket + "endpoint=http://one", bucket, Likely},
		{bucket, "s3 key=k", Likely},
		{bucket, "s3", Possible},
		{bucket, "s3 bucket=c", Different},
		{bucket, "s3 key=other", Different},
		{bucket, "gcs bucket=b", Different},
		{"gcs", "gcs bucket=b prefix=p", Possible},
		{"oss bucket=b prefix=a", "oss bucket=b prefix=b", Different},
		{"cos bucket=b prefix=a", "cos bucket=b prefix=b", Different},
		{"consul path=p datacenter=eu", "consul path=p datacenter=us", Different},
		{secret + "namespace=a", secret + "namespace=b", Different},
		{secret + "namespace=a", secret, Possible},
		{secret + "namespace=default", secret, Same},
		{secret + "config_path=~/eu", secret + "config_path=~/us", Different},
		{secret + "$KUBE_CTX=eu", secret + "config_context=us", Different},
		{"cloud organization=o workspaces.name=n", "remote organization=o workspaces.name=n", Same},
	} {
		a, b := locate(c.a), locate(c.b)
		if got := Compare(a, b); got != c.want || Compare(b, a) != got {
			t.Errorf("%s against %s is %d, want %d both ways", c.a, c.b, got, c.want)
		}
		if same := a.State() == b.State() && a.State().Name != ""; same != (c.want == Same) {
			t.Errorf("%s and %s have one state: %t", c.a, c.b, same)
		}
	}
}
