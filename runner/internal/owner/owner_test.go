package owner

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/state"
)

type attributes = map[string]any

func object(address string, a attributes) engine.Fate {
	kind, _, _ := strings.Cut(address, ".")
	return engine.Fate{ObjectID: engine.ObjectOf(address, "registry.opentofu.org/hashicorp/aws", kind, a), Values: engine.ValuesOf(a)}
}

func created(address string, a attributes) engine.Fate {
	f := object(address, a)
	f.Created = true
	return f
}

func destroyed(f engine.Fate) engine.Fate { f.Destroyed = true; return f }

func (l *Ledger) note(unit string, held []engine.Fate, plan ...engine.Fate) {
	s := &engine.State{}
	for _, f := range held {
		s.Objects = append(s.Objects, f.ObjectID)
	}
	l.Holds(unit, state.Identity{Key: unit}, s)
	l.Plans(unit, plan)
}

func TestNoPlanDestroysWhatAnotherUnitKeeps(t *testing.T) {
	user := object("aws_iam_user.ci", attributes{"id": "ci", "arn": "arn:aws:iam::1:user/ci"})
	namesake := object("aws_iam_user.ci", attributes{"id": "ci", "arn": "arn:aws:iam::2:user/ci"})
	policy, subnet := object("aws_iam_role_policy.p", attributes{"id": "role:p"}), object("aws_subnet.a", attributes{"id": "subnet-0a1b2c3d"})
	imported, forgotten := policy, user
	imported.Imported, forgotten.Forgotten = true, true
	for name, c := range map[string]struct {
		lost       engine.Fate
		held, plan []engine.Fate
		want       string
	}{
		"held":                        {lost: user, held: []engine.Fate{user}, want: "old would destroy aws_iam_user.ci, which new holds"},
		"held, with a generated id":   {lost: subnet, held: []engine.Fate{subnet}, want: "which new holds"},
		"a name in another account":   {lost: user, held: []engine.Fate{namesake}},
		"a bare name":                 {lost: policy, held: []engine.Fate{policy}},
		"a bare name that is brought": {lost: policy, plan: []engine.Fate{imported}, want: "which new imports"},
		"given up there":              {lost: user, held: []engine.Fate{user}, plan: []engine.Fate{forgotten}},
		"destroyed there too":         {lost: user, held: []engine.Fate{user}, plan: []engine.Fate{destroyed(user)}},
	} {
		var l Ledger
		l.note("old", []engine.Fate{c.lost}, destroyed(c.lost))
		l.note("new", c.held, c.plan...)
		stays := func(string) bool { return false }
		for _, err := range []error{l.Check("old", false, stays), l.Check("new", true, stays)} {
			if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
				t.Errorf("%s: got %v", name, err)
			}
		}
		if err := l.Check("old", true, func(string) bool { return true }); err != nil {
			t.Errorf("%s, in a destroy of both: %v", name, err)
		}
	}
}

func TestMadeAgain(t *testing.T) {
	held := []engine.Fate{object("db.main", attributes{"id": "1", "name": "shop"}), object("key.a", attributes{"size": "2"}), object("key.b", attributes{"size": "4"})}
	for want, plan := range map[string][]engine.Fate{
		"[db.main]":       {created("db.main", attributes{"name": "shop"})},
		"[db.main key.b]": {created("db.main", attributes{"name": "renamed"}), created("key.other", attributes{"size": "4"})},
		"[]":              {created("db.main", attributes{"name": "blog"}), created("key.other", nil)},
	} {
		if got := fmt.Sprint(MadeAgain(plan, held)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestLikenesses(t *testing.T) {
	var l Ledger
	l.note("app", nil, destroyed(object("db.main", attributes{"id": "1", "name": "shop"})), destroyed(object("key.a", attributes{"size": "2"})))
	l.note("data", nil, created("db.this", attributes{"name": "shop"}), created("db.blog", attributes{"name": "blog"}),
		created("key.x", attributes{"size": "2"}), created("key.y", attributes{"size": "2"}))
	if got := fmt.Sprint(l.Likenesses()); got != "[{app db.main data db.this}]" {
		t.Errorf("got %s", got)
	}
}

func TestLikenessesStayWithinAnEnvironment(t *testing.T) {
	var l Ledger
	for _, pattern := range []string{"r/%s@dev", "r/%s@prod", "env/eu/%s", "env/us/%s"} {
		l.note(fmt.Sprintf(pattern, "app"), nil, destroyed(object("db.x", attributes{"size": "2"})))
		l.note(fmt.Sprintf(pattern, "db"), nil, created("db.x", attributes{"size": "2"}))
	}
	const want = "[{env/eu/app db.x env/eu/db db.x} {env/us/app db.x env/us/db db.x} {r/app@dev db.x r/db@dev db.x} {r/app@prod db.x r/db@prod db.x}]"
	if got := fmt.Sprint(l.Likenesses()); got != want {
		t.Errorf("got %s", got)
	}
}

func TestAnApplyWaitsOnlyForOneThatDestroysItsNamesake(t *testing.T) {
	topic := object("aws_sns_topic.t", attributes{"name": "alerts", "id": "arn:aws:sns:r:1:alerts"})
	replaced := topic
	replaced.Values = nil
	renamed := destroyed(object("aws_sns_topic.t", attributes{"id": "arn:aws:sns:r:1:orders"}))
	renamed.Values, renamed.Changed = nil, topic.Values
	stopped, stop := context.WithCancel(t.Context())
	stop()
	for name, c := range map[string]struct {
		lost  engine.Fate
		made  engine.Fate
		waits bool
	}{
		"the same name":    {topic, created("aws_sns_topic.t", attributes{"name": "alerts"}), true},
		"a replaced one's": {replaced, created("aws_sns_topic.t", attributes{"name": "alerts"}), true},
		"by a replacement": {topic, renamed, true},
		"another name":     {topic, created("aws_sns_topic.t", attributes{"name": "orders"}), false},
		"no name":          {topic, created("aws_sns_topic.t", attributes{}), false},
	} {
		for _, order := range [][2]string{{"old", "new"}, {"new", "old"}} {
			var l Ledger
			l.note("old", []engine.Fate{c.lost}, destroyed(c.lost))
			l.note("new", nil, c.made)
			end, _ := l.Applies(stopped, order[0])
			if _, err := l.Applies(stopped, order[1]); (err != nil) != c.waits {
				t.Errorf("%s, in the order %s: %v", name, order, err)
			}
			end()
			if _, err := l.Applies(stopped, order[1]); err != nil {
				t.Errorf("%s: %s still waits after the other's end", name, order[1])
			}
		}
	}
}

func TestTheAdvisedMoveTakesNoOtherInstance(t *testing.T) {
	subnet := func(address, id string) engine.Fate { return object(address, attributes{"id": id}) }
	lost, other := subnet(`aws_subnet.s["b"]`, "subnet-0000000b"), subnet(`aws_subnet.s["a"]`, "subnet-0000000a")
	for _, c := range []struct {
		other    engine.Fate
		to, want string
	}{
		{destroyed(other), `aws_subnet.t["b"]`, "mv old:aws_subnet.s new:aws_subnet.t"},
		{other, `aws_subnet.t["b"]`, `mv 'old:aws_subnet.s["b"]' 'new:aws_subnet.t["b"]'`},
		{destroyed(other), "aws_subnet.b", `mv 'old:aws_subnet.s["b"]' new:aws_subnet.b`},
	} {
		var l Ledger
		l.note("old", []engine.Fate{lost, other}, destroyed(lost), c.other)
		l.note("new", []engine.Fate{subnet(c.to, lost.ID)})
		if err := l.Check("old", false, func(string) bool { return false }); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%v\nlacks %s", err, c.want)
		}
	}
}
