package engine

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack/address"
)

// An ObjectID names something real that a resource manages.
type ObjectID struct {
	Address string
	// Provider is without its registry, which differs between the engines.
	Provider, Type string
	// ID is often a mere name. Qualified is the ARN, link or uid, if the object has one.
	ID, Qualified string
}

// identifiers are the attributes that name an object. A provider may give them any type.
type identifiers struct {
	ID       any `json:"id"`
	ARN      any `json:"arn"`
	SelfLink any `json:"self_link"`
	Metadata any `json:"metadata"`
}

var providerName = regexp.MustCompile(`([\w-]+/[\w-]+)("\].*)?$`)

func (i identifiers) object(address, provider, kind string) ObjectID {
	text := func(value any) string { s, _ := value.(string); return s }
	uid := ""
	if blocks, _ := i.Metadata.([]any); len(blocks) == 1 { // of Kubernetes
		metadata, _ := blocks[0].(map[string]any)
		uid = text(metadata["uid"])
	}
	if match := providerName.FindStringSubmatch(provider); match != nil {
		provider = match[1]
	}
	return ObjectID{Address: address, Provider: provider, Type: kind, ID: text(i.ID), Qualified: cmp.Or(text(i.ARN), text(i.SelfLink), uid)}
}

// ObjectOf names the object that has these attributes.
func ObjectOf(address, provider, kind string, attributes any) ObjectID {
	a, _ := attributes.(map[string]any)
	return identifiers{a["id"], a["arn"], a["self_link"], a["metadata"]}.object(address, provider, kind)
}

// InstanceAddresses has that of each of its objects.
func (s *State) InstanceAddresses() (all []address.Address) {
	for i, o := range s.Objects {
		a, err := address.Parse(o.Address)
		if err != nil {
			continue // no engine writes such a state
		}
		switch key := s.keys[i].(type) {
		case string:
			a[len(a)-1].Key = address.Key(cty.StringVal(key))
		case float64:
			a[len(a)-1].Key = address.Key(cty.NumberFloatVal(key))
		}
		all = append(all, a)
	}
	return all
}

const objectStampPrefix = "objects/"

// ObjectStamp is in place of [State.Stamp] for a state that another run may yet write as planned. It changes only with its objects.
func (s *State) ObjectStamp() string {
	lines := make([]string, len(s.Objects))
	for i, o := range s.Objects {
		lines[i] = fmt.Sprintf("%q", o)
	}
	slices.Sort(lines)
	return fmt.Sprintf("%s%.16x", objectStampPrefix, sha256.Sum256([]byte(strings.Join(lines, "\n"))))
}

// StampLike returns the state's stamp of the same kind as an earlier one.
func (s *State) StampLike(earlier string) string {
	if strings.HasPrefix(earlier, objectStampPrefix) {
		return s.ObjectStamp()
	}
	return s.Stamp()
}

// A Fate is what a plan does to one instance of a managed resource.
type Fate struct {
	// ObjectID is as it is before the apply, and has no ids if the plan makes it.
	ObjectID
	Created, Imported, Destroyed, Forgotten bool
	// Values are those of an object that is only created, or only destroyed. Changed has the new ones of an update or a replacement.
	Values, Changed Values
	// Before and After have the attributes that the plan finds and leaves at its address, for [ValuesOf].
	Before, After any
	// DependsOn has, for an object of a state, the blocks that it depends on at any distance.
	DependsOn []string
}

// Fates lists every instance, changed or not.
func (d *Details) Fates() []Fate {
	var fates []Fate
	for _, r := range d.resources {
		fate := Fate{ObjectID: ObjectOf(r.Address, r.ProviderName, r.Type, r.Change.Before), Before: r.Change.Before, After: r.Change.After}
		for _, change := range changesOf(r) {
			fate.Imported, fate.Forgotten = fate.Imported || change.Action == Import, fate.Forgotten || change.Action == Forget
			fate.Destroyed = fate.Destroyed || change.Destroys()
		}
		if fate.Created = r.Change.Actions.Create(); fate.Created {
			fate.Values = ValuesOf(r.Change.After)
		} else if r.Change.Actions.Delete() && r.DeposedKey == "" {
			fate.Values = ValuesOf(r.Change.Before)
		} else if r.Change.Actions.Replace() || r.Change.Actions.Update() {
			fate.Changed = ValuesOf(r.Change.After)
			maps.DeleteFunc(fate.Changed, ValuesOf(r.Change.Before).has)
		}
		fates = append(fates, fate)
	}
	return fates
}

// Renames gives the new address of each instance that the code's own moved blocks concern, by its old one.
func (d *Details) Renames() map[string]string {
	renames := map[string]string{}
	for _, r := range slices.Concat(d.drift, d.resources) {
		if r.PreviousAddress != "" && r.PreviousAddress != r.Address {
			renames[r.PreviousAddress] = r.Address
		}
	}
	return renames
}

// Values are the known strings, numbers and booleans in an object's attributes, by path.
type Values map[string]cty.Value

// ValuesOf takes attributes as a plan or a state has them, with numbers as [encoding/json.Number].
func ValuesOf(attributes any) Values { return leaves(plannedValue(withoutTypes(attributes), nil)) }

// withoutTypes unwraps the values of any type, which a state keeps beside their types.
func withoutTypes(attributes any) any {
	object, _ := attributes.(map[string]any)
	bare := map[string]any{}
	for name, value := range object {
		if pair, _ := value.(map[string]any); len(pair) == 2 && pair["type"] != nil && pair["value"] != nil {
			value = pair["value"]
		}
		bare[name] = value
	}
	return bare
}

func (v Values) has(path string, value cty.Value) bool {
	there, ok := v[path]
	return ok && there.RawEquals(value)
}

// Within reports whether an object that exists has all these planned values.
func (v Values) Within(existing Values) bool {
	for path, value := range v {
		if !existing.has(path, value) {
			return false
		}
	}
	return true
}

// Overlap reports whether it has any of them but a switch, which any two objects may have alike.
func (v Values) Overlap(existing Values) bool {
	for path, value := range v {
		if value.Type() != cty.Bool && existing.has(path, value) {
			return true
		}
	}
	return false
}
