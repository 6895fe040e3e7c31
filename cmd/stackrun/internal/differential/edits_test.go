package differential

import (
	"fmt"
	"slices"
)

// edit changes one thing in a unit, and says what. canRetire says that none of its states needs the fallback key.
func (t *tree) edit(d dice, u *unit, canRetire bool) string {
	switch {
	case t.encrypted && !u.rotating && d.oneIn(3):
		u.key, u.rotating = u.key+1, true
		return fmt.Sprintf("goes over to key %d", u.key)
	case u.rotating && canRetire:
		u.rotating = false
		return "retires its old key"
	case u.isFaulty():
		u.fault = repaired
		return "is repaired"
	case u.provider == "local" && d.oneIn(3):
		u.release++
		return "has new code for its package"
	case d.oneIn(2):
		return u.network.edit(d)
	}
	switch d.IntN(11) {
	case 0:
		u.size++
		return "changes its size"
	case 1:
		t.label++
		return "and all others change their label"
	case 2:
		u.items = []string{pick(d, "a", "b"), pick(d, "c", "d")}
		return fmt.Sprint("has the items ", u.items)
	case 3:
		u.generation++
		return "replaces its main resource"
	case 4:
		u.renames++
		return "moves its main resource"
	case 5:
		u.outputRenames++
		return "renames its output"
	case 6:
		u.ordered = !u.ordered
		return "changes a depends_on"
	case 7:
		u.forgets = !u.forgets
		return "adds or drops a removed block"
	case 8:
		u.fault = failsApply
		// A step that only creates may be applied before the whole is planned.
		if !u.network.mayTakeSteps() {
			u.fault = pick(d, failsApply, failsPlan, failsPlan)
		}
		return "is " + string(u.fault)
	}
	u.switchOutput = pick(d, slices.DeleteFunc([]outputState{undeclared, isNull, isSet}, func(s outputState) bool { return s == u.switchOutput })...)
	u.switchWasNull = u.switchWasNull || u.switchOutput == isNull
	return "has its switch " + string(u.switchOutput)
}

func (n *network) edit(d dice) string {
	var did string
	switch {
	case d.oneIn(4):
		n.image++
		return "updates its image"
	case d.oneIn(3) && !n.protected: // the step that adds one may be applied before prevent_destroy is met
		n.subnets++
		did = "adds a subnet"
	default:
		n.revision++
		did = "replaces its subnets"
	}
	if d.oneIn(3) {
		n.image++
		did += " and updates its image"
	}
	return did
}

// giveWay does what a user would do about an obstacle, and says what.
func (n *network) giveWay(o obstacle) string {
	switch o {
	case protectedDatabase:
		n.protected = false
		return "drops its prevent_destroy"
	case unpinnedStep:
		n.pinned = true
		return "pins its step"
	case unplannableTrigger:
		n.imageReplacesMounts = false
		return "drops the replace_triggered_by of its mounts"
	}
	return "stays as it is"
}
