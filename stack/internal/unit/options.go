package unit

import "github.com/stackrun/stackrun/stack/args"

// Options are the settings of a run that can change what a project holds.
type Options struct {
	// Features overrides the defaults of feature blocks.
	Features map[string]string
	// Engine is the engine that the command line asks for, or "". It beats every other choice.
	Engine string
	// BackendConfig, VarFiles and Vars are the values of -backend-config, -var-file and -var
	// on the command line. As for the engine, a relative path starts at each unit's working directory.
	BackendConfig, VarFiles, Vars []string
	// Offline keeps selections from downloading modules to find the remote states that those read. Edges
	// may then be missing, as [Selection.Unread] tells, so it is for commands that change nothing.
	Offline bool

	// filesBefore says, by the index of a -var, how many of VarFiles it beats. By default it beats all.
	filesBefore map[int]int
}

// AddArguments takes -backend-config, -var-file and -var, in their order, from words for the engine.
func (o *Options) AddArguments(words []string) {
	for _, flag := range args.In(words) {
		switch value := flag.Value; flag.Name {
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

// flags returns BackendConfig, VarFiles and Vars as flags for the engine, the strongest last.
func (o *Options) flags() args.Flags {
	flags := args.Each("backend-config", o.BackendConfig)
	files := 0
	for i, value := range o.Vars {
		before, typed := o.filesBefore[i]
		if !typed || before > len(o.VarFiles) {
			before = len(o.VarFiles)
		}
		before = max(before, files)
		flags = append(flags, args.Each("var-file", o.VarFiles[files:before])...)
		flags = append(flags, args.Set("var", value))
		files = before
	}
	return append(flags, args.Each("var-file", o.VarFiles[files:])...)
}
