package owner

import (
	"encoding/json"
	"testing"

	"github.com/stackrun/stackrun/runner/internal/engine"
)

func TestCopiedTellsAUnitThatIsBackFromAnotherOfItsModule(t *testing.T) {
	type values = map[string]any
	object := func(kind, name string, v values) engine.Fate {
		return engine.Fate{ObjectID: engine.ObjectOf(kind+"."+name, "", kind, v), Values: engine.ValuesOf(v), Created: true}
	}
	key, rule := object("key", "this", values{"length": "16"}), object("rule", "this", values{"port": "5432"})
	held := []engine.Fate{key, rule, object("db", "this", values{"id": "orders", "label": "orders", "name": "shop", "size": "small"})}
	for name, c := range map[string]struct {
		plan []engine.Fate
		want int
	}{
		"the same":           {[]engine.Fate{key, rule, object("db", "this", values{"name": "shop", "size": "small"})}, 3},
		"resized":            {[]engine.Fate{key, rule, object("db", "this", values{"name": "shop", "size": "large"})}, 2},
		"a part, elsewhere":  {[]engine.Fate{object("db", "main", values{"name": "shop"})}, 1},
		"another name":       {[]engine.Fate{key, rule, object("db", "this", values{"name": "blog"})}, 0},
		"another id":         {[]engine.Fate{key, rule, object("db", "this", values{"label": "posts"})}, 0},
		"one common object":  {[]engine.Fate{key, object("queue", "this", values{"name": "jobs"})}, 0},
		"as much unlike":     {[]engine.Fate{key, object("rule", "this", values{"port": "80"})}, 0},
		"nothing of its own": {nil, 0},
	} {
		if got := Copied(c.plan, held); len(got) != c.want {
			t.Errorf("%s: got %v, want %d objects", name, got, c.want)
		}
	}
	random := values{"length": json.Number("16"), "special": true}
	for name, want := range map[string]int{"old": 1, "new": 0} {
		if got := Copied([]engine.Fate{object("password", name, random)}, []engine.Fate{object("password", "old", random)}); len(got) != want {
			t.Errorf("the password %s: got %v, want %d objects", name, got, want)
		}
	}
}
