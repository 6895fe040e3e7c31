package stack

// Options are the settings of a run that can change what a project holds.
type Options struct {
	// Features overrides the defaults of feature blocks.
	Features map[string]string
	// Engine is the engine that the command line asks for, or "". It beats every other choice.
	Engine string
	// BackendConfig, VarFiles and Vars are the values of -backend-config, -var-file and -var
	// on the command line. As for the engine, a relative path starts at each unit's working directory.
	BackendConfig, VarFiles, Vars []string

	// filesBefore says, by the index of a -var, how many of VarFiles it beats. By default it beats all.
	filesBefore map[int]int
}

// AddArguments takes -backend-config, -var-file and -var, in their order, from words for the engine.
func (o *Options) AddArguments(words []string) {
	for name, value := range flagsIn(words) {
		switch name {
		case "backend-config":
			o.BackendConfig = append(o.BackendConfig, value)
		case "var-file":
			o.VarFiles = append(o.VarFiles, value)
		case "var":
			if o.filesBefore == nil {
				o.filesBefore = map[int]int{}
			}
			o.filesBefore[len(o.Vars)] = len(o.VarFiles)
			o.Vars = append(o.Vars, value)
		}
	}
}

// variableArguments returns VarFiles and Vars as words for the engine, the strongest last.
func (o *Options) variableArguments() []string {
	var words []string
	files := 0
	for i, value := range o.Vars {
		before, typed := o.filesBefore[i]
		if !typed || before > len(o.VarFiles) {
			before = len(o.VarFiles)
		}
		before = max(before, files)
		words = append(words, varFileFlags(o.VarFiles[files:before])...)
		words = append(words, "-var="+value)
		files = before
	}
	return append(words, varFileFlags(o.VarFiles[files:])...)
}

func varFileFlags(values []string) []string {
	words := make([]string, len(values))
	for i, value := range values {
		words[i] = "-var-file=" + value
	}
	return words
}
