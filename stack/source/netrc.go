package source

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/stackrun/stackrun/stack/internal/syntax"
)

// netrcLogin returns what $NETRC, or else ~/.netrc, holds for a URL's host; nil if nothing.
func netrcLogin(u *url.URL, env environment) (*url.Userinfo, error) {
	home, _ := os.UserHomeDir()
	text, err := syntax.ReadFile(cmp.Or(env.get("NETRC"), filepath.Join(home, ".netrc")))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading logins: %w", err)
	}
	logins := parseNetrc(string(syntax.Clean(text)))
	for _, machine := range []string{u.Host, u.Hostname(), anyMachine} {
		if found, ok := logins[strings.ToLower(machine)]; ok {
			return url.UserPassword(found.name, found.password), nil
		}
	}
	return nil, nil
}

// anyMachine stands for the default entry.
const anyMachine = ""

type login struct{ name, password string }

var (
	// netrcNoise matches comment lines, and macros, which end at an empty line.
	netrcNoise = regexp.MustCompile(`(?m)^[ \t]*(#.*|macdef[ \t].*(\n.+)*)`)
	netrcWord  = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"|\S+`)
	escaped    = regexp.MustCompile(`\\(.)`)
)

// parseNetrc returns the first entry for each machine.
func parseNetrc(text string) map[string]*login {
	words := netrcWord.FindAllString(netrcNoise.ReplaceAllString(text, ""), -1)
	next := func() string {
		if len(words) == 0 {
			return ""
		}
		word := words[0]
		words = words[1:]
		if len(word) > 1 && word[0] == '"' && word[len(word)-1] == '"' {
			return escaped.ReplaceAllString(word[1:len(word)-1], "$1")
		}
		return word
	}
	logins, current := map[string]*login{}, &login{}
	start := func(machine string) {
		current = &login{}
		if logins[machine] == nil {
			logins[machine] = current
		}
	}
	for len(words) > 0 {
		switch next() {
		case "machine":
			start(cmp.Or(strings.ToLower(next()), " "))
		case "default":
			start(anyMachine)
		case "login":
			current.name = next()
		case "password":
			current.password = next()
		case "account":
			next()
		}
	}
	return logins
}
