package rewrite

// Many tools have .hcl files, some in a dialect that does not parse here. Those are left alone.

import (
	"regexp"
	"strings"
)

var (
	ownName     = regexp.MustCompile(`^(stackrun|terragrunt)(\..*)?\.hcl$|\.(tftest|tofutest|tfmock|tfquery)\.hcl$`)
	foreignName = regexp.MustCompile(`\.(pkr|pkrvars|tm|nomad)\.hcl$|^docker-bake\.`)
	// unitWord starts a line in a file that unit files include or read, and labelledBlock one in most others.
	unitWord      = regexp.MustCompile(`(?m)^\s*(locals|inputs|include|terraform|remote_state|generate|dependency|dependencies|feature|errors|exclude|catalog|unit|stack)\b`)
	labelledBlock = regexp.MustCompile(`(?m)^\s*\w+\s+"`)
)

// isForeign reports whether a file is another tool's. Without unit files, only its name can make an .hcl file ours.
func isForeign(name string, text []byte, hasUnitFiles func() bool) bool {
	if !strings.HasSuffix(name, ".hcl") || ownName.MatchString(name) {
		return false
	}
	return foreignName.MatchString(name) || !unitWord.Match(text) && labelledBlock.Match(text) || !hasUnitFiles()
}
