package proxy

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

var switchValues = []string{"", "true", "false", "t", "f", "yes", "no", "on", "off", "0", "1"}

// SettingOf is a digest of what a compiled-in schema depends on: which variables with these prefixes are set,
// and the values of the switches among them. Other values, such as credentials, change with every run.
func SettingOf(environ, prefixes []string) string {
	var parts []string
	for _, entry := range environ {
		switch name, value, _ := strings.Cut(entry, "="); {
		case !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }):
		case slices.Contains(switchValues, strings.ToLower(value)):
			parts = append(parts, entry)
		default:
			parts = append(parts, name)
		}
	}
	slices.Sort(parts)
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}
