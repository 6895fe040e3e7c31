package secrets_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/runner/internal/secrets"
	"github.com/stackrun/stackrun/stack/module"
)

// doubting returns the set of a unit that gets no secret, in a project that has some.
func doubting(t *testing.T, whole bool) *secrets.Set {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "main.tf"), []byte(`resource "a_b" "x" { given = "shop" }`), 0o600); err != nil {
		t.Fatal(err)
	}
	mod, err := module.Open(dir, "", false)
	if err != nil {
		t.Fatal(err)
	}
	set := new(secrets.Set).For("u")
	set.Follow(&secrets.Inflow{Sources: &secrets.Sources{
		Given:      func() []string { return nil },
		HasSecrets: func() bool { return true },
		Spelled:    func() (_, _ []string, _ bool) { return []string{`owner = "alice"`}, nil, whole },
	}}, mod)
	return set
}

func TestWhichOldValuesAreInDoubt(t *testing.T) {
	const always, withHistory, never = "always", "with the whole history", "never"
	for _, c := range []struct{ name, value, shown string }{
		{"given", "t3.micro", always},
		{"given", "db.r6g.2xlarge", always},
		{"given", "eu-west-1a", always},
		{"given", "10.20.128.0/20", always},
		{"given", "v1.28.13", always},
		{"given", "2026-03-01T10:00:00Z", always},
		{"given", "shop-alice-staging", always},
		{"given", "ami-0c55b159cbfafe1f0", always},
		{"given", "shop20260301100000123400000001", always},
		{"given", "123456789012.dkr.ecr.eu-west-1.amazonaws.com/shop:3f2a9c1", always},
		{"given", "arn:aws:iam::123456789012:role/zephyr", always},
		{"given", "d111111abcdef8.cloudfront.net", always},
		{"zone_id", "Z0123456789ABCDEFGHIJ", always},
		{"source_code_hash", "n4bQgYhMfWWaL+qgxVrQFaO/TxsrC4Is0V1sFbDwCgg=", always},
		{"computed", "AROAJQABLZS4A3QDU576Q", withHistory},
		{"given", "hunter2", never},
		{"given", "secret-abc", never},
		{"given", "84620193", never},
		{"given", "x7#Qa9!b", never},
		{"given", "c2hvcDpodW50ZXIy", never},
		{"given", "p_4_s_s_w_0_r_d", never},
		{"given", "postgres://shop:abcdef12@db/shop", never},
		{"given", "0b9e1c52-7a41-4f0e-9d3b-5c6a8e2f1d47", never},
		{"user_data", "hunter2", never},
	} {
		for _, whole := range []bool{true, false} {
			set := doubting(t, whole)
			set.AddChanges([]secrets.Change{{Address: "a_b.x", Before: map[string]any{c.name: c.value}}})
			plan := set.HidePlan(fmt.Sprintf("  # a_b.x will be destroyed\n  - resource \"a_b\" \"x\" {\n      - %s = %q -> null\n    }", c.name, c.value))
			if strings.Contains(plan, c.value) != (c.shown == always || c.shown == withHistory && whole) {
				t.Errorf("%s is to be shown %s. With whole=%t:\n%s", c.value, c.shown, whole, plan)
			}
		}
	}
}

func TestAnEditFromOutsideIsInNoDoubt(t *testing.T) {
	const plan = "  # a_b.x will be updated in-place\n  ~ resource \"a_b\" \"x\" {\n      ~ given = \"zephyr\" -> \"shop\"\n    }"
	coded, edited := map[string]any{"given": "shop"}, map[string]any{"given": "zephyr"}
	for _, drifted := range []bool{true, false} {
		changes := []secrets.Change{{Address: "a_b.x", Before: edited, After: coded}}
		if drifted {
			changes = append(changes, secrets.Change{Address: "a_b.x", Before: coded, After: edited, IsDrift: true})
		}
		set := doubting(t, true)
		set.AddChanges(changes)
		if shown := set.HidePlan(plan); (shown == plan) != drifted {
			t.Errorf("with drifted=%t:\n%s", drifted, shown)
		}
	}
}
