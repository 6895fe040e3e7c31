package engine

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// listing is a run of lines that each start with the selected workspace's mark, or with its place.
var listing = regexp.MustCompile(`(?m)(?:^[* ] \S.*\n)+`)

// Workspaces reads what `workspace list` prints, which has no other form. Warnings may
// stand above the list and remarks below it, so the list is the one run of names that has
// "default" or, for a backend without that, the selected one. Any other text is an error.
func Workspaces(output string) ([]string, error) {
	output = strings.ReplaceAll(output, "\r\n", "\n") + "\n"
	if strings.TrimSpace(output) == "" {
		return nil, nil
	}
	runs := listing.FindAllString(output, -1)
	for _, isList := range []func(run string) bool{
		regexp.MustCompile(`(?m)^[* ] default$`).MatchString,
		regexp.MustCompile(`(?m)^\* \S+$`).MatchString,
		func(run string) bool { return strings.HasPrefix(strings.TrimLeft(output, "\n"), run) },
	} {
		lists := slices.DeleteFunc(slices.Clone(runs), func(run string) bool { return !isList(run) })
		if len(lists) > 1 {
			break
		}
		if len(lists) == 1 {
			var names []string
			for line := range strings.Lines(lists[0]) {
				names = append(names, strings.TrimSpace(line[1:]))
			}
			return names, nil
		}
	}
	return nil, fmt.Errorf("cannot tell the workspaces from what `workspace list` prints:\n%.2000s", strings.TrimSpace(output))
}
