package settings

import (
	"errors"
	"fmt"

	"github.com/hashicorp/hcl/v2"

	"github.com/stackrun/stackrun/stack/internal/glob"
)

// A Policy is a policy block.
type Policy struct {
	Name    string
	Command []string
	// Patterns is nil if the policy holds for every unit.
	Patterns []glob.Pattern
	At       hcl.Range
}

type policyBlock struct {
	Name      string    `hcl:"name,label"`
	Command   []string  `hcl:"command"`
	Paths     *[]string `hcl:"paths"`
	At        hcl.Range `hcl:",def_range"`
	CommandAt hcl.Range `hcl:"command,attr_range"`
	PathsAt   hcl.Range `hcl:"paths,attr_range"`
}

func (s *Settings) addPolicies(root string, blocks []policyBlock) error {
	var errs []error
	lines := map[string]int{}
	for _, b := range blocks {
		if line, twice := lines[b.Name]; twice {
			errs = append(errs, fault(b.At, fmt.Sprintf("Duplicate policy %q", b.Name), "The first is on line %d. Give each a name of its own.", line))
		}
		lines[b.Name] = b.At.Start.Line
		policy, err := b.decode(root)
		errs = append(errs, err)
		s.Policies = append(s.Policies, policy)
	}
	return errors.Join(errs...)
}

func (b policyBlock) decode(root string) (Policy, error) {
	policy := Policy{Name: b.Name, Command: b.Command, At: b.At}
	switch {
	case b.Name == "":
		return policy, fault(b.At, "The policy has no name", "Give it one.")
	case len(b.Command) == 0 || b.Command[0] == "":
		return policy, fault(b.CommandAt, "The policy has no command", `Give a program and its arguments, such as ["conftest", "test", "--parser", "json", "-"].`)
	case b.Paths != nil && len(*b.Paths) == 0:
		return policy, fault(b.PathsAt, "The policy has no paths", "Name the units that it holds for, or remove paths to mean all of them.")
	}
	policy.Command[0] = program(root, policy.Command[0])
	var err error
	if b.Paths != nil {
		policy.Patterns, err = patterns(root, *b.Paths, b.PathsAt)
	}
	return policy, err
}
