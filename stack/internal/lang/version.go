package lang

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/hashicorp/go-version"
	"github.com/zclconf/go-cty/cty"
)

// The first release and the last series of Terragrunt whose language this package speaks.
const (
	oldestTerragrunt = "0.19.0"
	newestTerragrunt = "1.2"
)

var versionNumber = regexp.MustCompile(`\d+(\.\d+){0,2}`)

// allowsOurLanguage reports whether a constraint allows any release in that range.
// If it does, it allows one at or just above a bound of the range or of its own.
func allowsOurLanguage(constraint string) (bool, error) {
	wanted, err := version.NewConstraint(constraint)
	if err != nil {
		return false, err
	}
	ours := version.MustConstraints(version.NewConstraint(">= " + oldestTerragrunt + ", <= " + newestTerragrunt + ".999"))
	return slices.ContainsFunc(append(versionNumber.FindAllString(constraint, -1), oldestTerragrunt, newestTerragrunt), func(bound string) bool {
		at, err := version.NewVersion(bound)
		if err != nil {
			return false
		}
		n := at.Segments64()
		above, err := version.NewVersion(fmt.Sprintf("%d.%d.%d", n[0], n[1], n[2]+1))
		return wanted.Check(at) && ours.Check(at) || err == nil && wanted.Check(above) && ours.Check(above)
	}), nil
}

func constraintCheck(_ *caller, args []string) (cty.Value, error) {
	have, err := version.NewVersion(args[0])
	if err != nil {
		return cty.NilVal, err
	}
	wanted, err := version.NewConstraint(args[1])
	return cty.BoolVal(err == nil && wanted.Check(have)), err
}
