package stack_test

import (
	"strings"
	"testing"

	"github.com/stackrun/stackrun/stack"
)

func TestAKeyOnTheCommandLineIsTheNamedUnits(t *testing.T) {
	for name, c := range map[string]struct{ app, net, withheld string }{
		"one bucket":              {``, `key = "net"`, "key=k"},
		"one bucket, and no keys": {``, ``, "key=k"},
		"a key of its own":        {``, "key = \"net\"\nworkspace_key_prefix = \"w\"", "key=k"},
	} {
		t.Run(name, func(t *testing.T) {
			equal(t, withheldFromNet(t, c.app, c.net, "bucket=b", "key=k"), c.withheld)
		})
	}
	// Where buckets tell the units apart, they may well share a key.
	equal(t, withheldFromNet(t, `bucket = "a"`, `bucket = "n"`, "key=prod"), "")
	equal(t, withheldFromNet(t, "bucket = \"a\"\nkey = \"dev\"", "bucket = \"n\"\nkey = \"dev\"", "key=prod"), "")
	equal(t, withheldFromNet(t, `bucket = "a"`, "bucket = \"n\"\nkey = \"net\"", "key=app"), "key=app")
}

func selectWith(tr tree, q stack.Query, backendConfig ...string) *stack.Selection {
	tr.t.Helper()
	p, err := stack.Open(tr.root, stack.Options{BackendConfig: backendConfig})
	tr.must(err)
	s, err := p.Select(tr.t.Context(), q)
	tr.must(err)
	return s
}

func withheldFromNet(t *testing.T, app, net string, backendConfig ...string) string {
	t.Helper()
	tr := newTree(t, "-- stackrun.hcl --\nunit \"app\" { after = [\"../net\"] }")
	tr.write("app/main.tf", backend("s3", app))
	tr.write("net/main.tf", backend("s3", net))
	s := selectWith(tr, named("app"), backendConfig...)
	tr.must(s.Preflight(t.Context(), false).Err())
	equal(t, len(s.Units[0].Withheld(t.Context())), 0)
	return strings.Join(s.Units[0].Dependencies[0].Unit.Withheld(t.Context()).Values("backend-config"), " ")
}

func readerOf(kind, config string) string {
	return "\nvariable \"kind\" {}\ndata \"terraform_remote_state\" \"r\" {\n  backend = " + kind + "\n  config = { " + config + " }\n}\n"
}

func TestAKeyOnTheCommandLineLosesNoEdge(t *testing.T) {
	tr := newTree(t, "")
	tr.write("net/main.tf", backend("s3", "bucket = \"b\"\nkey = \"net\""))
	tr.write("app/main.tf", backend("s3", `bucket = "b"`)+readerOf(`"s3"`, `bucket = "b", key = "net"`))
	equal(t, waves(t, selectWith(tr, stack.Query{Selectors: []string{"app"}, WithDeps: true}, "key=app")), "net | app")
}

func TestOtherSpellingsOfOneState(t *testing.T) {
	for kind, c := range map[string]struct{ owner, reader string }{
		"http": {`address = "https://h/net/"`, `address = "https://h/net"`},
		"pg":   {`conn_str = "postgres://h/db"`, `conn_str = "postgres://h:5432/db"`},
	} {
		tr := newTree(t, "")
		tr.write("net/main.tf", backend(kind, c.owner))
		tr.write("app/main.tf", backend("local", "")+readerOf(`"`+kind+`"`, c.reader))
		equal(t, waves(t, tr.pick("", all)), "net | app")

		tr.write("app/main.tf", backend("local", "")+readerOf("var.kind", c.owner))
		says(t, tr.pick("", all).GraphProblems(t.Context()), "may read the state of net")
	}
}
