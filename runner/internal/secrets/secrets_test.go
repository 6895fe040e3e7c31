package secrets_test

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/runner/internal/secrets"
)

func TestRedact(t *testing.T) {
	for _, c := range []struct{ secret, text, want string }{
		{"hunter2", "url = db://root:hunter2@host", "url = db://root:(sensitive)@host"},
		{`a"b\c<d`, `"a\"b\\c<d" and "a\"b\\c\u003cd"`, `"(sensitive)" and "(sensitive)"`},
		{`a"b&c`, `"echo \"a\\\"b\\u0026c\""`, `"echo \"(sensitive)\""`},
		{"x${y}z", `"x$${y}z"`, `"(sensitive)"`},
		{"-----BEGIN\nMIIEvQIB\n", "      MIIEvQIB", "      (sensitive)"},
		{`{"key":"abcdef"}`, `key = "abcdef"`, `key = "(sensitive)"`},
		{"on", `done: "on"`, "done: (sensitive)"},
		{"", "text", "text"},
		{"correct horse battery", "not correct\nhorse battery.", "not (sensitive)\n(sensitive)."},
		{"correct horse battery", "│ correct horse\r\n│ battery ", "│ (sensitive)\r\n│ (sensitive) "},
		{"correct horse battery", "a correct\nanswer", "a correct\nanswer"},
	} {
		var set secrets.Set
		set.Add(c.secret)
		if got := set.Redact(c.text); got != c.want {
			t.Errorf("with %q: got %q, want %q", c.secret, got, c.want)
		}
	}
}

func TestTheLongerSecretIsMaskedWhole(t *testing.T) {
	var set secrets.Set
	set.Add("token", "token-and-more")
	if got := set.Redact("token-and-more"); got != secrets.Mask {
		t.Error(got)
	}
}

func TestSecretsThatOverlapAreMaskedWhole(t *testing.T) {
	var set secrets.Set
	set.Add("abcdef", "defghi")
	if got := set.Redact("abcdefghi"); got != secrets.Mask {
		t.Error(got)
	}
}

func TestOnlyMarkedPartsAreLearned(t *testing.T) {
	var set secrets.Set
	set.AddMarked(cty.ObjectVal(map[string]cty.Value{
		"public":  cty.StringVal("public"),
		"pending": cty.UnknownVal(cty.String).Mark("secret"),
		"private": cty.TupleVal([]cty.Value{cty.StringVal("private"), cty.NumberIntVal(123456)}).Mark("secret"),
	}))
	if got := set.Redact("public private 123456"); got != "public (sensitive) (sensitive)" {
		t.Error(got)
	}
	if !set.Holds(cty.ListVal([]cty.Value{cty.StringVal("a private matter")})) || set.Holds(cty.StringVal("public")) {
		t.Error("Holds disagrees with Redact")
	}
}

func TestASecretIsHeldAsAKeyOrANumberToo(t *testing.T) {
	var set secrets.Set
	set.Add("hunter2", "7771")
	for value, want := range map[*cty.Value]bool{
		new(cty.MapVal(map[string]cty.Value{"hunter2": cty.True})):            true,
		new(cty.ObjectVal(map[string]cty.Value{"is-hunter2": cty.True})):      true,
		new(cty.SetVal([]cty.Value{cty.NumberIntVal(7771)})):                  true,
		new(cty.MapVal(map[string]cty.Value{"pin": cty.NumberIntVal(77712)})): false,
	} {
		if got := set.Holds(*value); got != want {
			t.Errorf("%#v: got %v", *value, got)
		}
	}
}

func TestKeysAreSecretUnlessTheyNameFields(t *testing.T) {
	var set secrets.Set
	x := cty.StringVal("xxxx")
	set.AddMarked(cty.TupleVal([]cty.Value{
		cty.MapVal(map[string]cty.Value{"alice": x, "tok-1234": x, "db_password": x}),
		cty.ObjectVal(map[string]cty.Value{"bob": x, "username": x}),
		cty.ObjectVal(map[string]cty.Value{"instance_class": x, "ipv6_cidr": cty.True, "eve@example.com": x}),
	}).Mark("secret"))
	set.AddMarked(cty.MapVal(map[string]cty.Value{"public-key": x.Mark("secret")}))
	for text, want := range map[string]string{
		`user.this["alice"] + bob   = 1`: `user.this["(sensitive)"] + (sensitive)   = 1`,
		`id=tok-1234, eve@example.com`:   `id=(sensitive), (sensitive)`,
		`env/alice, kabob = 1`:           "",
		`db_password = username = instance_class = ipv6_cidr = public-key = 1`: "",
	} {
		if got := set.Redact(text); got != cmp.Or(want, text) {
			t.Errorf("got %s", got)
		}
	}
}

// rotation is OpenTofu's plan for a module that uses a secret in each form of diff.
func rotation(t testing.TB) string {
	plan, err := os.ReadFile("testdata/rotation.txt")
	if err != nil {
		t.Fatal(err)
	}
	return string(plan)
}

func BenchmarkRotation(b *testing.B) {
	for _, count := range []int{4000, 40000} {
		var plan strings.Builder
		var rotated []string
		for i := range count {
			fmt.Fprintf(&plan, "      ~ key_%d = \"old-secret-%[1]d\" -> \"new-secret-%[1]d\"\n", i)
			rotated = append(rotated, fmt.Sprint("new-secret-", i))
		}
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				var set secrets.Set
				set.Add(rotated...)
				set.Redact(plan.String())
			}
		})
	}
}

func FuzzRedact(f *testing.F) {
	f.Add("hunter2", "hunter2-and-more", "a hunter2-and-more\n")
	f.Add("correct horse", `{"k-1":["v",1234]}`, "│ correct\n│ horse")
	f.Add("NEW-list", "NEW-yaml", rotation(f))
	f.Fuzz(func(t *testing.T, first, second, text string) {
		var set secrets.Set
		set.Add(first, second)
		set.HideUnread(text + "(sensitive value)")
		text += " " + first + " " + text
		got := set.Redact(text)
		if strings.Count(got, "\n") != strings.Count(text, "\n") {
			t.Fatalf("the lines differ in %q", got)
		}
		for shown := range strings.SplitSeq(got, secrets.Mask) {
			for _, secret := range []string{first, second} {
				if len(strings.Join(strings.Fields(strings.ReplaceAll(secret, "│", " ")), "")) >= 4 && utf8.ValidString(secret) && strings.Contains(shown, secret) {
					t.Fatalf("%q shows in %q", secret, got)
				}
			}
		}
	})
}
