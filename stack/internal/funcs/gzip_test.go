package funcs

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
)

// The result often becomes an instance's user data, so other bytes replace servers. They depend on Go's
// compress/gzip. If a new compiler fails this test, keep the old bytes or tell users in the changelog.
func TestBase64GzipKeepsItsBytes(t *testing.T) {
	if got, err := base64Gzip("hello hello hello"); err != nil || got != "H4sIAAAAAAAA/8pIzcnJV0AiAQAAAP//AQAA//+AiPnlEQAAAA==" {
		t.Errorf("got %s, %v", got, err)
	}
	var script strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&script, "echo line %d\n", i*i)
	}
	got, err := base64Gzip(script.String())
	if sum := fmt.Sprintf("%x", sha256.Sum256([]byte(got))); err != nil || sum != "53205c9d70b22f010cd98975d7004e4bfc33def7cc5ee265bb4d012ccc90060a" {
		t.Errorf("got the sum %s, %v", sum, err)
	}
}
