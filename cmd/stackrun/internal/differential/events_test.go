package differential

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// An event is a line that a provisioner or a hook has added to the file $EVENTS:
//
//	u0 create subnet.1 r2-1
//	u0 destroy server r1-0
//	u0 deploy function release-3
//	u0 hook before apply
type event struct{ unit, action, object, detail string }

func (e event) String() string {
	return strings.Join([]string{e.unit, e.action, e.object, e.detail}, " ")
}

func (e event) isHook() bool { return e.action == "hook" }

// resource is the object without its key.
func (e event) resource() string {
	name, _, _ := strings.Cut(e.object, ".")
	return name
}

func parseEvents(log string) ([]event, error) {
	var events []event
	for line := range strings.Lines(log) {
		var e event
		if _, err := fmt.Sscanln(line, &e.unit, &e.action, &e.object, &e.detail); err != nil {
			return nil, fmt.Errorf("the event %q: %w", line, err)
		}
		events = append(events, e)
	}
	return events, nil
}

// An order says which pairs of events can happen in one order only. Which order that is, the reference shows.
type order struct {
	units []*unit
	// pinnedOverMounts has the units whose pin lets a step replace the subnets before the old mounts can go.
	pinnedOverMounts []*unit
}

func (o order) binds(a, b event) bool {
	named := func(name string) *unit {
		return o.units[slices.IndexFunc(o.units, func(u *unit) bool { return u.name == name })]
	}
	u, other := named(a.unit), named(b.unit)
	if b.resource() == "subnet" {
		a, b = b, a
	}
	switch {
	case u != other:
		return u.dependsOn(other) || other.dependsOn(u)
	case a.isHook(), b.isHook(), a.object == b.object:
		return true
	case a.resource() == "subnet" && a.action == "create" && a.object != "subnet.0" && b.resource() != "mount": // the others use only the first
		return false
	case b.resource() == "mount" && b.action == "destroy" && slices.Contains(o.pinnedOverMounts, u):
		return false
	}
	return a.resource() == "subnet" && slices.Contains(usesSubnet, b.resource())
}

// compare returns an error unless got has the events of want, each as often, and in their order where that is bound.
func (o order) compare(got, want []event) error {
	if extra, missing := without(got, want), without(want, got); len(extra)+len(missing) > 0 {
		return fmt.Errorf("the events differ.\nOnly stackrun's: %q\nOnly the reference's: %q", extra, missing)
	}
	for i, first := range want {
		for _, second := range want[i+1:] {
			if o.binds(first, second) && slices.Index(got, first) > slices.Index(got, second) {
				return fmt.Errorf("the order differs: %q must come before %q.\nstackrun's: %q\nThe reference's: %q", first, second, got, want)
			}
		}
	}
	return nil
}

// TestOrder shows that the comparison is neither blind nor upset by what the engine leaves to chance.
func TestOrder(t *testing.T) {
	producer := &unit{name: "u0"}
	units := []*unit{producer, {name: "u1", producers: []*unit{producer}}, {name: "u2"}}
	free, pinned := order{units: units}, order{units: units, pinnedOverMounts: units}
	for _, c := range []struct {
		order         order
		first, second string
		maySwap       bool
	}{
		{free, "u0 destroy server r0-0", "u0 destroy subnet.0 r0-0", false},
		{free, "u0 destroy agent on", "u0 create agent on", false},
		{free, "u0 create agent on", "u0 create server r0-0", true},
		{free, "u0 create subnet.0 r0-0", "u0 create subnet.1 r0-1", true},
		{free, "u0 create agent on", "u1 create agent on", false},
		{free, "u0 create agent on", "u2 create agent on", true},
		{free, "u0 create agent on", "u1 hook before apply", false},
		{free, "u0 destroy mount.r0-0 on", "u0 destroy subnet.0 r0-0", false},
		{free, "u0 hook before apply", "u0 create agent on", false},
		{free, "u0 create subnet.1 r0-1", "u0 create server r0-0", true},
		{pinned, "u0 destroy mount.r0-0 on", "u0 destroy subnet.0 r0-0", true},
		{pinned, "u0 destroy server r0-0", "u0 destroy subnet.0 r0-0", false},
	} {
		want, err := parseEvents(c.first + "\n" + c.second + "\n")
		check(t, err)
		check(t, c.order.compare(want, want))
		if err := c.order.compare([]event{want[1], want[0]}, want); (err == nil) != c.maySwap {
			t.Errorf("%q after %q: %v", c.first, c.second, err)
		}
		if c.order.compare(want[:1], want) == nil || c.order.compare(append(want, want[1]), want) == nil {
			t.Errorf("%q may be missing or come twice", c.second)
		}
	}
}
