package differential

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A state is what is compared of a state file.
type state struct {
	// key encrypts it; 0 for none.
	key       int
	outputs   map[string]map[string]any
	instances map[string]instance // by address
}

type instance struct {
	id      string
	tainted bool
	// input is that of a terraform_data, as text.
	input string
	// values has all else that is not random.
	values string
}

// A snapshot holds all states of a copy, by name.
type snapshot map[string]state

func takeSnapshot(s store) (snapshot, error) {
	texts, err := s.states()
	if err != nil {
		return nil, err
	}
	all := snapshot{}
	for name, text := range texts {
		if text == "" {
			continue // an engine that has only locked a local state leaves this
		}
		if all[name], err = parseState([]byte(text)); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return all, nil
}

func parseState(text []byte) (state, error) {
	text, key, err := decrypt(text)
	if err != nil {
		return state{}, err
	}
	var file struct {
		Outputs   map[string]map[string]any
		Resources []struct {
			Mode, Type, Name, Provider string
			Instances                  []map[string]any
		}
	}
	if err := json.Unmarshal(text, &file); err != nil {
		return state{}, err
	}
	s := state{key, file.Outputs, map[string]instance{}}
	for _, r := range file.Resources {
		if r.Mode != "managed" {
			continue // a data source holds the address of the copy's own store
		}
		for _, fields := range r.Instances {
			address := r.Type + "." + r.Name
			if index, ok := fields["index_key"]; ok {
				address += "[" + asJSON(index) + "]"
			}
			if _, ok := fields["deposed"]; ok {
				address += " (deposed)"
				delete(fields, "deposed") // a random key
			}
			// The engine marks what a create_before_destroy resource depends on only in some applies. The events show its effect.
			delete(fields, "create_before_destroy")
			attributes, _ := fields["attributes"].(map[string]any)
			id := fmt.Sprint(attributes["id"])
			delete(attributes, "id") // it is random too
			typed, _ := attributes["input"].(map[string]any)
			input, _ := typed["value"].(string)
			s.instances[address] = instance{id, fields["status"] == "tainted", input, r.Provider + " " + asJSON(fields)}
		}
	}
	return s, nil
}

func asJSON(value any) string {
	text, _ := json.Marshal(value) // it holds only what JSON can
	return string(text)
}

// decrypt opens a state that OpenTofu has encrypted with one of the tree's keys, and returns a plain one as it is.
func decrypt(text []byte) (plain []byte, key int, err error) {
	var envelope struct {
		Meta map[string][]byte
		Data []byte `json:"encrypted_data"`
	}
	if err := json.Unmarshal(text, &envelope); err != nil || envelope.Data == nil {
		return text, 0, err
	}
	for provider, meta := range envelope.Meta {
		var derivation struct {
			Salt       []byte
			Iterations int
		}
		_, err := fmt.Sscanf(provider, "key_provider.pbkdf2.k%d", &key)
		if err := errors.Join(err, json.Unmarshal(meta, &derivation)); err != nil {
			return nil, 0, err
		}
		secret, err := pbkdf2.Key(sha256.New, passphrase(key), derivation.Salt, derivation.Iterations, 32)
		if err != nil {
			return nil, 0, err
		}
		block, _ := aes.NewCipher(secret) // the length is right
		gcm, _ := cipher.NewGCMWithRandomNonce(block)
		if plain, err := gcm.Open(nil, nil, envelope.Data, nil); err == nil {
			return plain, key, nil
		}
	}
	return nil, 0, errors.New("no key opens it")
}

func (s state) isTainted() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.instances)), func(i instance) bool { return i.tainted })
}

func (s state) has(id string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.instances)), func(i instance) bool { return i.id == id })
}

// output returns nil for one that the state lacks.
func (s state) output(name string) any { return s.outputs[name]["value"] }

func (s state) sameInstances(other state) bool { return maps.Equal(s.instances, other.instances) }

// count says how many instances a terraform_data with count or for_each has.
func (s state) count(resource string) (n int) {
	for address := range s.instances {
		if strings.HasPrefix(address, "terraform_data."+resource+"[") {
			n++
		}
	}
	return n
}

// inputOf returns the input of a terraform_data, or "" if the state lacks it.
func (s state) inputOf(instance string) string { return s.instances["terraform_data."+instance].input }

// of returns a unit's state in the tree's present stage.
func (s snapshot) of(t *tree, u *unit) state {
	for name, found := range s {
		if strings.Contains(name, u.name) && (t.chooser == oneState || strings.Contains(name, t.stage)) {
			return found
		}
	}
	return state{}
}

// allUnder reports whether all of a unit's states, in any stage, are encrypted with its present key.
func (s snapshot) allUnder(u *unit) bool {
	for name, found := range s {
		if strings.Contains(name, u.name) && found.key != u.key {
			return false
		}
	}
	return true
}

// facts lists what must be the same in both copies. Ids are random, so it
// only says which resources are new since before. An empty state has no facts.
func (s snapshot) facts(before snapshot) []string {
	var facts []string
	for name, found := range s {
		for output, value := range found.outputs {
			facts = append(facts, fmt.Sprintf("%s: output %s = %s", name, output, asJSON(value)))
		}
		for address, i := range found.instances {
			facts = append(facts, fmt.Sprintf("%s: %s (new: %t) = %s", name, address, !before[name].has(i.id), i.values))
		}
		if len(found.outputs)+len(found.instances) > 0 {
			facts = append(facts, fmt.Sprintf("%s: is under the key %d", name, found.key))
		}
	}
	slices.Sort(facts)
	return facts
}

// without takes from all one item for each of others, so that what is there twice shows.
func without[T comparable](all, others []T) []T {
	rest := slices.Clone(all)
	for _, other := range others {
		if at := slices.Index(rest, other); at >= 0 {
			rest = slices.Delete(rest, at, at+1)
		}
	}
	return rest
}
