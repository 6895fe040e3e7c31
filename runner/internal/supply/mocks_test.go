package supply

import (
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack"
)

func TestHowFarMocksGo(t *testing.T) {
	for _, c := range []struct {
		command    string
		listed     []string
		allowMocks bool
		want       mockUse
	}{
		{"apply", nil, false, mockNever},
		{"apply", nil, true, mockAsReal},
		{"apply", []string{"apply"}, false, mockAsReal},
		{"apply", []string{"plan"}, true, mockNever},
		{"import", nil, false, mockNever},
		{"plan", nil, false, mockForPlan},
		{"plan", []string{"validate"}, false, mockNever},
		{"plan", []string{"plan"}, true, mockForPlan},
		{"plan", []string{"plan", "apply"}, false, mockAsReal},
		{"destroy", nil, false, mockIfUnapplied},
		{"destroy", []string{"plan"}, false, mockNever},
		{"validate", nil, false, mockAsReal},
	} {
		mocks := stack.Mocks{Values: map[string]cty.Value{"id": cty.StringVal("x")}, Commands: c.listed}
		if got := mockUseFor(c.command, mocks, c.allowMocks); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
		if got := mockUseFor(c.command, stack.Mocks{Commands: c.listed}, c.allowMocks); got != mockNever {
			t.Errorf("%+v with no mocks: got %d", c, got)
		}
	}
}
