package differential

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
)

// A storage is where states are kept.
type storage string

const (
	inWorkingDir storage = "no backend"
	inFolder     storage = "local"
	overHTTP     storage = "http"
	inS3         storage = "s3"
)

// A chooser is how the stage, dev or prod, decides which state a unit has.
type chooser string

const (
	oneState           chooser = "one state"
	generatedBackend   chooser = "remote_state with generate"
	backendArguments   chooser = "remote_state without generate"
	backendFile        chooser = "a -backend-config file"
	backendEnvironment chooser = "TF_CLI_ARGS_init"
	earlyInput         chooser = "an input in the backend block"
	earlyFlag          chooser = "a -var in the backend block"
	workspaceVariable  chooser = "TF_WORKSPACE"
	workspaceArguments chooser = "TF_WORKSPACE in extra_arguments"
	workspaceHook      chooser = "a hook that selects the workspace"
)

func (c chooser) isWorkspace() bool {
	return c == workspaceVariable || c == workspaceArguments || c == workspaceHook
}

// A source is how a variable gets its value.
type source string

const (
	fromInputs       source = "inputs"
	fromDefault      source = "its default"
	fromTfvars       source = "terraform.tfvars"
	fromAutoFile     source = "an automatic JSON file"
	fromVarFile      source = "required_var_files"
	fromArguments    source = "-var in extra_arguments"
	fromEnvVars      source = "env_vars"
	fromHook         source = "a file that a hook writes"
	fromEnvironment  source = "TF_VAR_"
	fromFlag         source = "-var on the command line"
	fromFlagFile     source = "-var-file on the command line"
	fromCLIArguments source = "TF_CLI_ARGS"
)

// An outputState is what the code says of the output "switch", which decides how many resources its readers have.
type outputState string

const (
	undeclared outputState = "undeclared"
	isNull     outputState = "null"
	isSet      outputState = "set"
)

// A fault makes a unit fail.
type fault string

const (
	noFault    fault = "sound"
	failsApply fault = "failing in apply"
	failsPlan  fault = "failing in plan"
	repaired   fault = "repaired"
)

// A tree is the code and the circumstances that both tools are given.
type tree struct {
	engine  string
	storage storage
	chooser chooser
	stage   string
	// label is a variable that all units share.
	label     int
	labelFrom source
	// provider is "null", "random" or "".
	provider   string
	encrypted  bool
	metaTarget bool
	units      []*unit
}

type unit struct {
	name string
	// producers are read through dependency blocks, and statesRead through terraform_remote_state.
	producers, statesRead []*unit
	ownModule, hasHooks   bool
	size                  int
	sizeFrom              source

	items []string
	// generation replaces the main resource. renames and outputRenames end its name and its output's.
	generation, renames, outputRenames int
	ordered, forgets                   bool
	switchOutput                       outputState
	switchWasNull                      bool
	fault                              fault
	// key encrypts the state, and 0 leaves it plain. While rotating, the key before it is the fallback.
	key      int
	rotating bool
}

func (u *unit) upstream() []*unit { return slices.Concat(u.producers, u.statesRead) }

func (u *unit) output() string { return fmt.Sprint("value", u.outputRenames) }

// dice makes a history's choices.
type dice struct{ *rand.Rand }

// newDice hashes the seed, so that neighbouring seeds share nothing.
func newDice(seed uint64) dice {
	return dice{rand.New(rand.NewChaCha8(sha256.Sum256(fmt.Append(nil, seed))))}
}

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func newTree(d dice) *tree {
	t := &tree{engine: pick(d, "tofu", "terraform"), storage: pick(d, inWorkingDir, inFolder, inFolder, overHTTP, overHTTP, inS3), stage: "dev"}
	t.chooser = pick(d, t.choosers()...)
	t.labelFrom = pick(d, fromInputs, fromEnvironment, fromFlag, fromFlagFile, fromCLIArguments)
	t.provider = pick(d, "", "", "", "", "null", "random")
	t.encrypted = t.engine == "tofu" && d.oneIn(3)
	t.metaTarget = d.oneIn(4)
	for i := range pick(d, 2, 2, 2, 3) {
		t.units = append(t.units, t.newUnit(d, i))
	}
	return t
}

// choosers lists those that the engine and the storage allow.
func (t *tree) choosers() []chooser {
	all := []chooser{oneState}
	if t.storage != overHTTP {
		all = append(all, workspaceVariable, workspaceArguments, workspaceHook)
	}
	if t.storage == inWorkingDir {
		return all
	}
	all = append(all, generatedBackend, backendArguments, backendFile)
	if t.storage == inS3 { // only there does one setting, the bucket, move the states of all units
		all = append(all, backendEnvironment, backendEnvironment)
	}
	if t.engine == "tofu" {
		all = append(all, earlyInput, earlyFlag)
	}
	return all
}

func (t *tree) newUnit(d dice, index int) *unit {
	u := &unit{
		name: fmt.Sprint("u", index), ownModule: d.oneIn(2), hasHooks: d.oneIn(4), items: []string{"a", "b"}, fault: noFault,
		sizeFrom:     pick(d, fromInputs, fromDefault, fromTfvars, fromAutoFile, fromVarFile, fromArguments, fromEnvVars, fromHook, fromEnvironment),
		switchOutput: pick(d, undeclared, isSet, isSet),
	}
	if t.encrypted {
		u.key = d.IntN(2)
	}
	for i, earlier := range t.units {
		switch {
		case index > 1 && d.oneIn(2+index-i):
		case t.storage != inWorkingDir && !t.encrypted && d.oneIn(5):
			u.statesRead = append(u.statesRead, earlier)
		default:
			u.producers = append(u.producers, earlier)
		}
	}
	return u
}

// edit changes one thing in a unit, and says what. canRetire says that none of its states needs the fallback key.
func (t *tree) edit(d dice, u *unit, canRetire bool) string {
	if t.encrypted && !u.rotating && d.oneIn(2) {
		u.key, u.rotating = u.key+1, true
		return fmt.Sprintf("goes over to key %d", u.key)
	}
	if u.rotating && canRetire {
		u.rotating = false
		return "retires its old key"
	}
	if u.fault == failsApply || u.fault == failsPlan {
		u.fault = repaired
		return "is repaired"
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
		// A pinned meta-target is applied even if the whole plan then fails.
		u.fault = failsApply
		if !t.metaTarget && d.oneIn(3) {
			u.fault = failsPlan
		}
		return "is " + string(u.fault)
	}
	u.switchOutput = pick(d, slices.DeleteFunc([]outputState{undeclared, isNull, isSet}, func(s outputState) bool { return s == u.switchOutput })...)
	u.switchWasNull = u.switchWasNull || u.switchOutput == isNull
	return "has its switch " + string(u.switchOutput)
}

func (t *tree) String() string {
	text := fmt.Sprintf("%s; %s, chosen by %s; label from %s; provider %q; encrypted %t; meta-target %t",
		t.engine, t.storage, t.chooser, t.labelFrom, t.provider, t.encrypted, t.metaTarget)
	for _, u := range t.units {
		text += fmt.Sprintf("\n%s: reads outputs of %v and states of %v; size from %s; hooks %t; switch %s",
			u.name, names(u.producers), names(u.statesRead), u.sizeFrom, u.hasHooks, u.switchOutput)
	}
	return text
}

func names(units []*unit) []string {
	var all []string
	for _, u := range units {
		all = append(all, u.name)
	}
	return all
}
