package backend

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/stackrun/stackrun/stack/args"
)

// HasBlock reports whether the text of a .tf file seems to have a backend or a cloud block.
func HasBlock(text string) bool { return backendBlock.MatchString(text) }

// OnlyFlagsDifferFrom reports whether the run has -backend-config flags of its own, and all
// that the files say of the backend agrees with a record, but for what those flags set.
func (s Setup) OnlyFlagsDifferFrom(last Record) bool {
	given, _ := s.Given()
	ofRun := slices.Concat(args.In(fromEnv(given.Env, "init")), s.Flags).Only("backend-config")
	byFlags := map[string]bool{}
	for _, flag := range ofRun {
		if name, _, isPair := flag.Assignment(); isPair {
			byFlags[name] = true
		}
		inFile, _ := s.fileValues(flag.Value) // a pair is no file
		for name := range inFile {
			byFlags[name] = true
		}
	}
	now, then := s.Resolve().Config, last.values()
	for name := range now.Settings {
		if !byFlags[name] && !accessSetting.MatchString(name) && settingText(now.Settings, name) != settingText(then, name) {
			return false
		}
	}
	return len(ofRun) > 0 && now.Kind == last.Kind
}

// Module returns the text of a root module that has nothing but the backend. It may hold credentials.
func (r Record) Module() []byte {
	file := hclwrite.NewFile()
	body := file.Body().AppendNewBlock("terraform", nil).Body().AppendNewBlock("backend", []string{r.Kind}).Body()
	values := Record{Settings: withoutUnset(r.Settings)}.values()
	for _, name := range slices.Sorted(maps.Keys(values)) {
		body.SetAttributeValue(name, values[name])
	}
	return file.Bytes()
}
