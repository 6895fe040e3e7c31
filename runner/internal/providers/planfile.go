package providers

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"io"
	"strings"
)

// planned is what a plan file may need a schema for. It has its own copy of the
// code, which need not be that of the working directory.
type planned struct {
	stateTypes map[string]bool
	// words has every name in the code, and so every type.
	words map[string]bool
}

// readPlan fails for an encrypted plan.
func readPlan(path string) (planned, error) {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return planned{}, err
	}
	defer archive.Close()
	p := planned{stateTypes: map[string]bool{}, words: map[string]bool{}}
	for _, file := range archive.File {
		var add func([]byte) error
		switch {
		case file.Name == "tfstate" || file.Name == "tfstate-prev":
			add = p.addState
		case strings.HasPrefix(file.Name, "tfconfig/"):
			add = p.addCode
		default:
			continue
		}
		content, err := readEntry(file)
		if err == nil {
			err = add(content)
		}
		if err != nil {
			return planned{}, err
		}
	}
	return p, nil
}

func readEntry(file *zip.File) ([]byte, error) {
	reader, err := file.Open()
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return io.ReadAll(reader)
}

func (p planned) addState(content []byte) error {
	var state struct{ Resources []struct{ Type string } }
	err := json.Unmarshal(content, &state)
	for _, resource := range state.Resources {
		p.stateTypes[resource.Type] = true
	}
	return err
}

func (p planned) addCode(content []byte) error {
	separates := func(r rune) bool {
		return r != '_' && r != '-' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	}
	for word := range bytes.FieldsFuncSeq(content, separates) {
		p.words[string(word)] = true
	}
	return nil
}
