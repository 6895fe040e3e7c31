package proxy

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
)

var (
	// notForProviders matches the variables of the shell, the engine and the programs that run it.
	notForProviders = lazyPattern(`^(_|OLDPWD|SHLVL|TF_(DATA_DIR|WORKSPACE|INPUT)|(TF_VAR_|TF_CLI_ARGS|TG_|STACKRUN_).*)$`)
	switchValue     = lazyPattern(`^(?i:|true|false|yes|no|on|off|0|1)$`)
	featureName     = lazyPattern(`(^|_)(FEATURES?|EXPERIMENT(S|AL)?|PREVIEW|ALPHA|BETA|ENABLED?|DISABLED?|MODE|SCHEMA|API_VERSION)(_|$)`)
)

func lazyPattern(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// SettingOf is a digest of what a schema may depend on in an environment: which variables are set, and the
// values of those that switch or choose features. Other values, such as credentials, change with every run.
func SettingOf(environ []string) string { return digestOf(environ, true) }

// SwitchesOf is the part of a setting that may change a schema without failing a plan.
// By being set, any other variable only decides whether an argument is required.
func SwitchesOf(environ []string) string { return digestOf(environ, false) }

func digestOf(environ []string, withNames bool) string {
	var parts []string
	for _, entry := range environ {
		switch name, value, _ := strings.Cut(entry, "="); {
		case notForProviders().MatchString(name):
		case switchValue().MatchString(value), featureName().MatchString(name):
			parts = append(parts, entry)
		case withNames:
			parts = append(parts, name)
		}
	}
	slices.Sort(parts)
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}
