package lang

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// maxBinaryExponent is that of 1e4096, Terragrunt's limit. Writing out 9e9999999 takes minutes.
const maxBinaryExponent = 13607

// checkNumbers refuses a value that holds a number too large or too small to be written out.
func checkNumbers(value cty.Value, at hcl.Range) error {
	value, _ = value.Unmark()
	switch {
	case !value.IsKnown() || value.IsNull():
	case value.Type() == cty.Number:
		if exponent := value.AsBigFloat().MantExp(nil); max(exponent, -exponent) > maxBinaryExponent {
			return errorAt(at, "A number is out of range", "The limits are 1e-4096 and 1e4096. If it is meant as text, such as a hash, quote it.")
		}
	case value.CanIterateElements():
		for _, member := range value.Elements() {
			if err := checkNumbers(member, at); err != nil {
				return err
			}
		}
	}
	return nil
}
