package providers

import (
	"strings"

	"github.com/stackrun/stackrun/runner/internal/plugincache"
)

var (
	awsVariables    = []string{"AWS_", "TF_AWS_"}
	azureVariables  = []string{"ARM_", "AZURE_"}
	googleVariables = []string{"GOOGLE_", "GCLOUD_", "CLOUDSDK_"}
)

// compiledIn has the providers whose schema is known to be part of their program, with the prefixes of the variables that
// may vary it: an argument is required unless one is set, or a switch turns on the next major version.
// Any other provider may build its schema from a file or a server, so each engine asks it.
var compiledIn = map[string][]string{
	"hashicorp/aws": awsVariables, "hashicorp/awscc": awsVariables,
	"hashicorp/azuread": azureVariables, "hashicorp/azurerm": azureVariables,
	"hashicorp/google": googleVariables, "hashicorp/google-beta": googleVariables,
	"hashicorp/archive": nil, "hashicorp/cloudinit": nil, "hashicorp/external": nil, "hashicorp/http": nil, "hashicorp/local": nil,
	"hashicorp/null": nil, "hashicorp/random": nil, "hashicorp/time": nil, "hashicorp/tls": nil,
}

// schemaVariables looks a package up in compiledIn, from whichever registry it came.
func schemaVariables(p plugincache.Package) (prefixes []string, isCompiledIn bool) {
	_, name, _ := strings.Cut(p.Address, "/")
	prefixes, isCompiledIn = compiledIn[name]
	return prefixes, isCompiledIn
}
