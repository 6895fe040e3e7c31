package owner

import (
	"maps"
	"testing"

	"github.com/stackrun/stackrun/runner/internal/engine"
)

func TestWhichPlanTurnsAUnitIntoAnother(t *testing.T) {
	type values = map[string]any
	held := func(address string, v values) engine.Fate {
		return engine.Fate{ObjectID: engine.ObjectOf(address, "", "any", v), Values: engine.ValuesOf(v)}
	}
	change := func(address string, replaced bool, kept, changed values) engine.Fate {
		after := maps.Clone(kept)
		maps.Copy(after, changed)
		return engine.Fate{ObjectID: engine.ObjectID{Address: address, Type: "any"}, Destroyed: replaced, After: after, Changed: engine.ValuesOf(changed)}
	}
	theirs := []engine.Fate{held("db.this", values{"id": "db-1", "identifier": "canary", "group_name": "v16", "size": "large"}),
		held("job.this", values{"id": "job-1", "version": "2", "tags": values{"Name": "old"}}),
		held("bucket.this", values{"id": "logs", "bucket": "logs"}), held("record.this", values{"id": "Z1_www", "zone": "Z1", "name": "www"}),
		held("host.this", values{"id": "i-1", "template": []any{values{"name": "v2"}}})}
	bump := change("job.this", true, values{"tags": values{"Name": "new"}}, values{"version": "2"})
	for name, c := range map[string]struct {
		plan []engine.Fate
		want string
	}{
		"an update to its name":          {[]engine.Fate{change("db.this", false, values{"id": "db-2"}, values{"identifier": "canary"})}, "db.this"},
		"an update to its size":          {[]engine.Fate{change("db.this", false, values{}, values{"size": "large"})}, ""},
		"an update to what it refers to": {[]engine.Fate{change("db.this", false, values{"identifier": "orders"}, values{"group_name": "v16"})}, ""},
		"a copy but for its tags":        {[]engine.Fate{bump}, "job.this"},
		"that, beside another name":      {[]engine.Fate{bump, change("db.this", false, values{"identifier": "orders"}, nil)}, ""},
		"that, beside a new name":        {[]engine.Fate{bump, change("db.this", false, values{}, values{"identifier": "edited"})}, "job.this"},
		"its name, beside another": {[]engine.Fate{change("db.this", false, values{"group_name": "own"}, values{"identifier": "canary"}),
			change("bucket.this", false, values{"bucket": "own"}, nil)}, "db.this"},
		"its id, beside another name": {[]engine.Fate{change("bucket.this", true, values{}, values{"bucket": "logs"}), change("db.this", false, values{"identifier": "own"}, nil)}, "bucket.this"},
		"its name in another zone":    {[]engine.Fate{change("record.this", true, values{"zone": "Z2"}, values{"name": "www"})}, ""},
		"a name in a nested block": {[]engine.Fate{change("host.this", false, values{}, values{"template": []any{values{"name": "v2"}}}),
			change("db.this", false, values{"identifier": "own"}, nil)}, ""},
		"a replacement with no change":    {[]engine.Fate{change("job.this", true, values{"version": "2"}, nil)}, ""},
		"a replacement with other values": {[]engine.Fate{change("db.this", true, values{"size": "small"}, values{"id": "db-1"})}, ""},
		"a replacement of another block":  {[]engine.Fate{change("job.that", true, values{}, values{"version": "2"})}, ""},
	} {
		if got := Turned(c.plan, theirs); got != c.want || got != "" && !MayTurn(c.plan[0]) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
