package git

import (
	"context"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// ChangedLines returns, by file, the lines that were added or removed since the last commit, or in at most limit commits of HEAD
// and of the main branches that are ahead. Only files that match the globs count. It downloads nothing for a partial clone.
func (c Checkout) ChangedLines(ctx context.Context, limit int, globs ...string) (map[string]string, error) {
	patch := []string{"-p", "-U0", "--no-color", "--no-renames", "--no-relative", "--no-ext-diff", "--no-textconv",
		"--src-prefix=a/", "--dst-prefix=b/", "--output-indicator-old=<", "--output-indicator-new=<", "HEAD"}
	settings := []string{"-c", "core.quotePath=false", "-c", "core.bigFileThreshold=256k", "-c", "protocol.allow=never"}
	log := slices.Concat([]string{"log", "-n", strconv.Itoa(limit), "--format=", "--no-follow", "--no-show-signature"}, c.unmergedMains(ctx))
	lines := map[string][]string{}
	for _, command := range [][]string{{"diff"}, log} {
		output, err := runWith(ctx, c.Top, []string{"GIT_NO_LAZY_FETCH=1"}, "", slices.Concat(settings, command, patch, []string{"--"}, globs)...)
		if err != nil {
			return nil, err
		}
		file := ""
		for line := range strings.Lines(output) {
			if text, changed := strings.CutPrefix(line, "<"); changed {
				lines[file] = append(lines[file], text)
			} else if strings.HasPrefix(line, "--- a/") || strings.HasPrefix(line, "+++ b/") {
				file = filepath.Join(c.Top, strings.TrimRight(line[len("--- a/"):], "\t\n"))
			} else if strings.HasPrefix(line, "diff ") {
				file = "" // stays so for a name that git quotes
			}
		}
	}
	delete(lines, "")
	texts := make(map[string]string, len(lines))
	for file, all := range lines {
		slices.Sort(all)
		texts[file] = strings.Join(slices.Compact(all), "")
	}
	return texts, nil
}
