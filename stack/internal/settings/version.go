package settings

import (
	"fmt"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"

	"github.com/stackrun/stackrun/stack/internal/lang"
)

// Version is the release that this source is, or leads up to. docs/changelog.md has a section for it, and .ci/dist
// names the archives after it.
const Version = "0.3.0"

const versionAttribute = "required_version"

// checkVersion reads required_version alone, since the rest of the file may be for a later stackrun.
func checkVersion(body hcl.Body) error {
	content, _, _ := body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: versionAttribute}}})
	attribute := content.Attributes[versionAttribute]
	if attribute == nil {
		return nil
	}
	var text string
	if diags := gohcl.DecodeExpression(attribute.Expr, nil, &text); diags.HasErrors() {
		return lang.FromDiagnostics(diags[:1], attribute.Range)
	}
	wanted, err := version.NewConstraint(text)
	if err != nil {
		return fault(attribute.Range, fmt.Sprintf("Invalid required_version %.80q", text), `Write a constraint, such as ">= %s".`, Version)
	}
	if !wanted.Check(version.Must(version.NewVersion(Version))) {
		return fault(attribute.Range, fmt.Sprintf("The project needs stackrun %.80s, and this is %s", text, Version), "Install such a version, or change required_version.")
	}
	return nil
}
