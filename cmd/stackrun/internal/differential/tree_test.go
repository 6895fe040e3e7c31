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
	instanceBackends   chooser = "instances with a backend file each"
	instanceWorkspaces chooser = "instances with a workspace each"
)

func (c chooser) isWorkspace() bool {
	return c == workspaceVariable || c == workspaceArguments || c == workspaceHook || c == instanceWorkspaces
}

func (c chooser) hasInstances() bool { return c == instanceBackends || c == instanceWorkspaces }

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

// A layout is where a unit's module is.
type layout string

const (
	ownModule   layout = "its own module"
	localSource layout = "a local source"
	gitSource   layout = "a git source"
)

// A tree is the code and the circumstances that both sides are given.
type tree struct {
	engine string
	// plain says that the units are root modules without a terragrunt.hcl.
	plain   bool
	storage storage
	chooser chooser
	stage   string
	// label is a variable that all units share.
	label     int
	labelFrom source
	encrypted bool
	// units has producers before their consumers.
	units []*unit
}

// A unit is a root module with a state for each stage. Its name is its path, and part of its states' names.
type unit struct {
	name string
	tree *tree
	// producers are read through dependency blocks, and statesRead through terraform_remote_state.
	producers, statesRead []*unit
	layout                layout
	hasHooks              bool
	// provider is "null", "local" or "". With "local" the unit builds and deploys a package.
	provider string
	size     int
	sizeFrom source
	network  network

	items []string
	// generation replaces the main resource. renames and outputRenames end its name and its output's.
	generation, renames, outputRenames int
	// release is the version of the code in the package.
	release int
	// pauses counts the applies that were to be interrupted in this unit.
	pauses           int
	ordered, forgets bool
	switchOutput     outputState
	switchWasNull    bool
	fault            fault
	// key encrypts the state, and 0 leaves it plain. While rotating, the key before it is the fallback.
	key      int
	rotating bool
}

func (u *unit) upstream() []*unit { return slices.Concat(u.producers, u.statesRead) }

// dependsOn also looks through the units between the two.
func (u *unit) dependsOn(other *unit) bool {
	return slices.ContainsFunc(u.upstream(), func(p *unit) bool { return p == other || p.dependsOn(other) })
}

func (u *unit) isFaulty() bool { return u.fault == failsApply || u.fault == failsPlan }

func (u *unit) output() string { return fmt.Sprint("value", u.outputRenames) }

// dice makes a history's choices.
type dice struct{ *rand.Rand }

// newDice hashes the seed, so that neighbouring seeds share nothing.
func newDice(seed uint64) dice {
	return dice{rand.New(rand.NewChaCha8(sha256.Sum256(fmt.Append(nil, seed))))}
}

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// newTree keeps rare what costs most time: a third unit, a provider, S3 and encryption.
func newTree(d dice) *tree {
	t := &tree{engine: pick(d, "tofu", "terraform"), plain: d.oneIn(4), stage: "dev"}
	t.storage = pick(d, inFolder, inFolder, inFolder, overHTTP, overHTTP, overHTTP, inS3)
	t.labelFrom = pick(d, fromEnvironment, fromFlag, fromFlagFile, fromCLIArguments)
	if !t.plain {
		t.storage = pick(d, inWorkingDir, t.storage, t.storage, t.storage, t.storage)
		t.labelFrom = pick(d, fromInputs, t.labelFrom, t.labelFrom)
		t.encrypted = t.engine == "tofu" && d.oneIn(5)
	}
	t.chooser = pick(d, t.choosers()...)
	for i := range pick(d, 2, 2, 2, 2, 2, 3) {
		t.units = append(t.units, t.newUnit(d, i))
	}
	// A package is most at risk in the first unit, whose plan is never deferred and made again.
	pick(d, t.units[0], t.units[0], t.units[1]).provider = pick(d, "", "", "", "", "", "", "", "", "null", "local", "local", "local")
	return t
}

// choosers lists those that the kind of tree, the engine and the storage allow.
func (t *tree) choosers() []chooser {
	all := []chooser{oneState}
	if t.storage == inS3 { // only there does one setting, the bucket, move the states of all units
		all = append(all, backendEnvironment, backendEnvironment)
	}
	if t.storage != overHTTP {
		all = append(all, workspaceVariable)
	}
	if t.plain && t.storage != overHTTP {
		all = append(all, instanceWorkspaces)
	}
	if t.plain {
		return append(all, instanceBackends, instanceBackends)
	}
	if t.storage != overHTTP {
		all = append(all, workspaceArguments, workspaceHook)
	}
	if t.storage == inWorkingDir {
		return all
	}
	all = append(all, generatedBackend, backendArguments, backendFile)
	if t.engine == "tofu" {
		all = append(all, earlyInput, earlyFlag)
	}
	return all
}

func (t *tree) newUnit(d dice, index int) *unit {
	u := &unit{
		name: fmt.Sprint("u", index), tree: t, layout: ownModule, items: []string{"a", "b"}, fault: noFault, network: newNetwork(d),
		sizeFrom:     pick(d, fromDefault, fromTfvars, fromAutoFile, fromEnvironment),
		switchOutput: pick(d, undeclared, isSet, isSet),
	}
	if !t.plain {
		u.hasHooks = d.oneIn(2)
		u.sizeFrom = pick(d, u.sizeFrom, pick(d, fromInputs, fromVarFile, fromArguments, fromEnvVars, fromHook))
		u.layout = pick(d, ownModule, localSource, gitSource)
	}
	if u.layout == gitSource && t.storage == inWorkingDir {
		u.layout = localSource // Terragrunt's next fetch would endanger the state
	}
	if t.encrypted {
		u.key = d.IntN(2)
	}
	for i, earlier := range t.units {
		switch {
		case index > 1 && d.oneIn(2+index-i):
		case t.plain, t.storage != inWorkingDir && !t.encrypted && d.oneIn(5):
			u.statesRead = append(u.statesRead, earlier)
		default:
			u.producers = append(u.producers, earlier)
		}
	}
	return u
}

func (t *tree) String() string {
	text := fmt.Sprintf("%s; plain roots %t; %s, chosen by %s; label from %s; encrypted %t",
		t.engine, t.plain, t.storage, t.chooser, t.labelFrom, t.encrypted)
	for _, u := range t.units {
		text += fmt.Sprintf("\n%s: %s; reads outputs of %v and states of %v; size from %s; hooks %t; provider %q; switch %s\n    %+v",
			u.name, u.layout, names(u.producers), names(u.statesRead), u.sizeFrom, u.hasHooks, u.provider, u.switchOutput, u.network)
	}
	return text
}

// path is the unit's for stackrun, in the present stage.
func (u *unit) path() string {
	if u.tree.chooser.hasInstances() {
		return u.name + "@" + u.tree.stage
	}
	return u.name
}

func paths(units []*unit) []string {
	var all []string
	for _, u := range units {
		all = append(all, u.path())
	}
	return all
}

func names(units []*unit) []string {
	var all []string
	for _, u := range units {
		all = append(all, u.name)
	}
	return all
}
