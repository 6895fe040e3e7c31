// Package contents looks inside a state: at each instance's address, status and attributes.
//
// [State.Search] passes over what the state marks as sensitive. That is not every secret: older engines
// do not record what a provider marks, which takes its [Schemas], and no state knows of a secret that came
// from another unit. So a [Match] carries its value, for the caller to judge.
package contents

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

// A State is the resources and outputs of one.
type State struct {
	Resources []resource
	Outputs   map[string]struct {
		Value     any
		Sensitive bool
	}
}

type resource struct {
	Module, Mode, Type, Name string
	Instances                []instance
}

type instance struct {
	Key             any `json:"index_key"`
	Status, Deposed string
	Attributes      map[string]any
	// Flat stands for Attributes in an object that Terraform 0.11 wrote.
	Flat      map[string]any `json:"attributes_flat"`
	Sensitive []markedPath   `json:"sensitive_attributes"`
}

// Parse reads the text of a state.
func Parse(text []byte) (*State, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	s := &State{}
	if err := decoder.Decode(s); err != nil {
		return nil, fmt.Errorf("the state is garbled: %w", err)
	}
	return s, nil
}

// kind is the resource's type, as an address has it.
func (r resource) kind() string {
	if r.Mode == "data" {
		return "data." + r.Type
	}
	return r.Type
}

func (r resource) address(i instance) string {
	address := strings.TrimPrefix(r.Module+"."+r.kind()+"."+r.Name, ".")
	switch key := i.Key.(type) {
	case string:
		return address + "[" + quoted(key) + "]"
	case json.Number:
		return address + "[" + key.String() + "]"
	}
	return address
}

func quoted(key string) string { return string(hclwrite.TokensForValue(cty.StringVal(key)).Bytes()) }

// Tainted lists the instances whose object exists, but was not finished. With beside, only
// those that stand beside the object which they were to replace.
func (s *State) Tainted(beside bool) (addresses []string) {
	for _, r := range s.Resources {
		deposed := map[string]bool{}
		for _, i := range r.Instances {
			if i.Deposed != "" {
				deposed[r.address(i)] = true
			}
		}
		for _, i := range r.Instances {
			if i.Status == "tainted" && i.Deposed == "" && (!beside || deposed[r.address(i)]) {
				addresses = append(addresses, r.address(i))
			}
		}
	}
	return addresses
}
