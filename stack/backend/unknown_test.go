package backend

import "testing"

func TestHasBlock(t *testing.T) {
	for text, want := range map[string]bool{
		"terraform {\n  backend \"s3\" {}\n}":                                       true,
		"terraform {\n  cloud {\n  }\n}":                                            true,
		`{"provider":{"x":{"url":"http://a/b"}},"terraform":{"backend":{"s3":{}}}}`: true,
		"terraform {\n  # backend \"s3\" {}\n  // cloud {}\n}":                      false,
		`data "terraform_remote_state" "a" { backend = "s3" }`:                      false,
	} {
		if got := HasBlock(text); got != want {
			t.Errorf("%q: got %t", text, got)
		}
	}
}
