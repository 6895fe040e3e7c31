package lang

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// readOnlyPrograms write nothing but their standard streams. The linters among them may add a report, which no engine reads.
var readOnlyPrograms = []string{":", "[", "cat", "date", "echo", "exit", "false", "grep", "hostname", "id", "ls", "printenv", "printf", "pwd", "sleep", "test", "true", "uname", "which", "whoami",
	"checkov", "terrascan", "tflint", "tfsec", "trivy"}

// SetsUp reports whether the hook belongs to the making of the working directory, whatever the command.
func (h Hook) SetsUp() bool {
	return slices.ContainsFunc(h.Commands, func(command string) bool {
		return strings.HasPrefix(command, "init") || command == "terragrunt-read-config"
	})
}

// FilesWritten lists the files that the hook writes, if its command shows them all.
func (h Hook) FilesWritten() (files []string, known bool) {
	files, known = h.redirections()
	if !known || slices.ContainsFunc(files, func(file string) bool { return strings.ContainsAny(filepath.Base(file), `$*?[\&|`) }) {
		return nil, false
	}
	return files, true
}

// IsOpaque reports whether the hook runs a program that may change anything, as against printing to a file.
func (h Hook) IsOpaque() bool {
	_, known := h.redirections()
	return !known
}

// MayWriteCode is false for a hook that only prints, unless its command names code or copies from elsewhere.
func (h Hook) MayWriteCode() bool {
	return h.IsOpaque() || slices.ContainsFunc(h.Execute, codeOrCopy.MatchString)
}

var codeOrCopy = regexp.MustCompile(`remote_state|tfe_outputs|\.(tf|tofu)\b|\b(cat|grep|printenv)\b`)

func (h Hook) redirections() (targets []string, known bool) {
	command := h.Execute
	if len(command) == 0 {
		return nil, true
	}
	if strings.Contains(strings.Join(command, " "), "--fix") { // tflint then edits the code
		return nil, false
	}
	program := strings.TrimPrefix(strings.TrimPrefix(command[0], "/usr"), "/bin/")
	if slices.Contains([]string{"sh", "bash", "dash", "zsh"}, program) && len(command) > 2 && scriptFlag.MatchString(command[1]) {
		return redirections(command[2])
	}
	return nil, slices.Contains(readOnlyPrograms, program)
}

var (
	scriptFlag = regexp.MustCompile(`^-[eux]*c[eux]*$`)
	// shellToken matches a word with its quotes and escapes, an operator, or any other character but a blank.
	shellToken = regexp.MustCompile(`(?s)(?:[^\s;&|<>()'"\\#]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+|>&[0-9]|>>?|[^ \t]`)
)

// redirections lists the targets of a shell script that runs only readOnlyPrograms.
func redirections(script string) (files []string, known bool) {
	if strings.Contains(script, "$(") || strings.Contains(script, "`") {
		return nil, false
	}
	previous := ";"
	for _, token := range shellToken.FindAllString(script, -1) {
		switch {
		case previous == ">" || previous == ">>":
			file := strings.NewReplacer(`"`, "", "'", "").Replace(token)
			if !strings.HasPrefix(file, "/dev/") {
				files = append(files, file)
			}
		case len(token) == 1 && strings.Contains(";&|\n", token):
			token = ";"
		case len(token) == 1 && strings.Contains(`()<#'"`, token), previous == ";" && !slices.Contains(readOnlyPrograms, token):
			return nil, false
		}
		previous = token
	}
	return files, true
}
