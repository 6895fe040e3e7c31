package check

import (
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/stack/internal/diag"
	"github.com/stackrun/stackrun/stack/internal/settings"
)

// unitsInNoLayer warns of those that would get round an approval.
func (c *Checker) unitsInNoLayer() diag.Problems {
	p := c.Project
	at := slices.IndexFunc(p.Layers.Declared, func(layer settings.Layer) bool { return layer.Environment != "" })
	if at < 0 {
		return nil
	}
	guarded := p.Layers.Declared[at]
	var problems diag.Problems
	for _, u := range c.Units {
		if u.Layer == "" {
			problems = append(problems, p.Problem(u.Path, p.Lang.Position(guarded.At), fmt.Sprintf("The unit %s is in no layer", u.Path),
				fmt.Sprintf("Layer %q needs approval, so a pipeline refuses a unit that would be applied without any. Add it to the paths of a layer.", guarded.Name)))
		}
	}
	return problems.AsWarnings()
}
