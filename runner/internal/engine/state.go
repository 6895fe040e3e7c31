package engine

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/stackrun/stackrun/stack/module"
)

// A State is what stackrun needs of a state. The zero value is no state.
type State struct {
	Lineage   string
	Serial    uint64
	Outputs   map[string]Output
	Resources int
	// Instances counts the objects of the managed resources.
	Instances int
	// Addresses has that of each managed resource, without its instances' keys.
	Addresses []string
	// Unfinished has those with a tainted or a deposed object, which an apply left behind.
	Unfinished []string
	// Revealing names the outputs that are not sensitive, yet have a value which is so in a resource.
	Revealing []string
	// Reads has each instance of a terraform_remote_state or a tfe_outputs.
	Reads []module.StoredRead
	// Content is equal for states with the same resources and outputs.
	Content [sha256.Size]byte
	// Objects has those of the managed resources, under the addresses of their blocks, and keys has each one's key.
	Objects []ObjectID
	keys    []any
	// Notes are stackrun's own, by name. They count neither as a resource nor as content.
	Notes map[string]string
	// MovedTo is set in place of the output that says where the whole state went, once that is taken out.
	MovedTo string
}

// Empty says whether the state holds nothing, as before the first apply and
// after a destroy.
func (s *State) Empty() bool { return s.Resources == 0 && len(s.Outputs) == 0 }

// Exists says whether the state was ever written. For a backend without one,
// an engine makes up a state with serial 0.
func (s *State) Exists() bool { return s.Serial > 0 || !s.Empty() }

// Stamp changes with every write of the state.
func (s *State) Stamp() string {
	if !s.Exists() {
		return "none"
	}
	return fmt.Sprintf("%s/%d", s.Lineage, s.Serial)
}

// Why a state file cannot be read, besides being garbled.
var (
	ErrEmptyFile = errors.New("is empty")
	ErrEncrypted = errors.New("is encrypted")
	ErrInUse     = errors.New("is locked by an engine that has yet to write it")
)

// ReadState reads a local state. A missing file is no state; an empty one, which
// an engine would take for that too, is [ErrEmptyFile].
func ReadState(path string) (*State, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return &State{}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot be read: %w", err)
	}
	defer file.Close()
	wasLocked := isLocked(file)
	state, err := ParseState(file)
	if err != nil && !errors.Is(err, ErrEncrypted) && (wasLocked || isLocked(file)) {
		return nil, ErrInUse
	}
	return state, err
}

// isLocked tells a state that an engine has made, or emptied, in order to write it from one that is damaged.
func isLocked(state *os.File) bool {
	lock := syscall.Flock_t{Type: syscall.F_RDLCK}
	return syscall.FcntlFlock(state.Fd(), syscall.F_GETLK, &lock) == nil && lock.Type != syscall.F_UNLCK
}

// storedValue is an output as states and the apply stream hold it.
type storedValue struct {
	Value     json.RawMessage `json:"value"`
	Type      json.RawMessage `json:"type"`
	Sensitive bool            `json:"sensitive"`
}

func decodeOutputs(stored map[string]storedValue) (outputs map[string]Output, err error) {
	defer recoverFromCty(&err)
	outputs = map[string]Output{}
	for name, output := range stored {
		var kind cty.Type
		if err := kind.UnmarshalJSON(output.Type); err != nil {
			return nil, fmt.Errorf("output %q: %w", name, err)
		}
		value, err := ctyjson.Unmarshal(output.Value, kind)
		if err != nil {
			return nil, fmt.Errorf("output %q: %w", name, err)
		}
		outputs[name] = Output{Value: value, Sensitive: output.Sensitive}
	}
	return outputs, nil
}
