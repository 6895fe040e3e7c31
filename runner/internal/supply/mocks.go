package supply

import (
	"slices"

	"github.com/stackrun/stackrun/stack"
)

// A mockUse is how far a dependency's mocks may go.
type mockUse int

const (
	mockNever mockUse = iota
	// mockForPlan stands in for what is not applied yet, in a plan that is never applied.
	mockForPlan
	// mockIfUnapplied counts as real, but only for outputs that a producer lacks.
	mockIfUnapplied
	// mockAsReal is Terragrunt's behaviour.
	mockAsReal
)

func allowsMocks(mocks stack.Mocks, command string) bool {
	return mocks.Values != nil && (len(mocks.Commands) == 0 || slices.Contains(mocks.Commands, command))
}

func mayMockPlan(mocks stack.Mocks) bool { return allowsMocks(mocks, "plan") }

func mockUseFor(command string, mocks stack.Mocks, allowMocks bool) mockUse {
	// Where a mock could reach a state, the author or the user has to say so.
	consented := func(command string) bool {
		return allowsMocks(mocks, command) && (allowMocks || len(mocks.Commands) > 0)
	}
	switch command {
	case "apply", "import", "refresh", "test":
		if consented(command) {
			return mockAsReal
		}
	case "plan":
		if consented("apply") { // the plan shows what the apply will do
			return mockAsReal
		}
		if mayMockPlan(mocks) {
			return mockForPlan
		}
	case "destroy":
		if consented("apply") {
			return mockAsReal
		}
		if allowsMocks(mocks, command) {
			return mockIfUnapplied
		}
	default:
		if allowsMocks(mocks, command) {
			return mockAsReal
		}
	}
	return mockNever
}
