// Package terragrunt holds those conventions of Terragrunt that the unit language, the runner and
// the command line all have to follow: which TG_* variables are honoured, refused or harmless,
// what a unit's file is called, and how a working directory records the revision of its source.
package terragrunt

import (
	"crypto/sha1"
	"encoding/base64"
)

// UnitFileNames lists the names of a unit's file, the strongest first. TG_CONFIG can add another.
func UnitFileNames() []string {
	return []string{"stackrun.unit.hcl", "terragrunt.hcl", "terragrunt.hcl.json"}
}

// SourceRevisionFile is where Terragrunt notes, in a unit's copy of a remote source, which revision that is.
const SourceRevisionFile = ".terragrunt-source-version"

// SourceRevision is what that file holds for the query of an address, as source.Canonical gives it.
func SourceRevision(query string) string {
	sum := sha1.Sum([]byte(query))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}
