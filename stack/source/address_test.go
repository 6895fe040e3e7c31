package source

import (
	"net/url"
	"strings"
	"testing"
)

// The location of a local path is "".
var addresses = []struct{ text, location, subdir string }{
	{"../modules//vpc", "", "vpc"},
	{"/srv/my modules/é", "", ""},
	{"modules/a@b:c", "", ""},
	// Terragrunt 1.0.6 names its working directories after these locations.
	{"github.com/org/r//m?ref=v1", "git::https://github.com/org/r.git", "m"},
	{"github.com/org/r/m/n", "git::https://github.com/org/r.git", "m/n"},
	{"github.com/org/r.git//m", "git::https://github.com/org/r.git", "m"},
	{"git::github.com/org/r//m", "git::https://github.com/org/r.git", "m"},
	{"git::https://github.com/org/r//m", "git::https://github.com/org/r", "m"},
	{"gitlab.com/org/r//m", "git::https://gitlab.com/org/r.git", "m"},
	{"git@github.com:org/r.git//m?ref=a//b", "git::ssh://git@github.com/org/r.git", "m"},
	{"git::git@github.com:org/r//m", "git::ssh://git@github.com/org/r", "m"},
	{"git::file:///srv/r//m?ref=v1", "git::file:///srv/r", "m"},
	// Other forms.
	{"gitlab.com/group/sub/r.git//m", "git::https://gitlab.com/group/sub/r.git", "m"},
	{"git::ssh://git@example.com:2222/r.git//a/b", "git::ssh://git@example.com:2222/r.git", "a/b"},
	{"https://github.com/org/r/archive/v1.zip//r-1", "https://github.com/org/r/archive/v1.zip", "r-1"},
	{"git::codecommit::eu-west-1://ci@modules//vpc?ref=main", "git::codecommit::eu-west-1://ci@modules", "vpc"},
	{"tfr:///org/vpc/aws//modules/x?version=1.0.0", "tfr:///org/vpc/aws", "modules/x"},
	{"bucket.s3-eu-west-1.amazonaws.com/m.zip", "s3::https://s3-eu-west-1.amazonaws.com/bucket/m.zip", ""},
}

func TestAddresses(t *testing.T) {
	for _, c := range addresses {
		root, subdir := Split(c.text)
		var location string
		if !IsLocal(root) {
			var err error
			if location, _, err = Canonical(root); err != nil {
				t.Error(err)
			}
		}
		if location != c.location || subdir != c.subdir {
			t.Errorf("%s: got %q and %q, want %q and %q", c.text, location, subdir, c.location, c.subdir)
		}
	}
}

func TestUnusableAddressesAreRefusedByName(t *testing.T) {
	f := newFetcher(t)
	for remote, want := range map[string]string{
		"hg::http://127.0.0.1/r":                            `"hg" sources are not supported`,
		"gcs::http://127.0.0.1/b/m":                         `"gcs" sources are not supported`,
		"git::ext::true":                                    "not a valid URL",
		"git::http://u:" + secret + "/x@127.0.0.1/r":        "percent-encode",
		"git::http://u:" + secret + "@127.0.0.1/r?%zz":      "not a valid query",
		"git::ext::file:///r":                               "helper ext:: is not supported",
		"git::file:///r?tag=v1":                             `"tag" is not supported`,
		"git::file:///r?depth=x":                            "whole number",
		"git::file:///r?ref=--help":                         "is not the name of a tag",
		"git::file:///r?sshkey=!" + secret:                  "not base64",
		"git::ssh://-x/r":                                   `cannot start with "-"`,
		"tfr://127.0.0.1/a/b?version=1.0.0":                 "NAMESPACE/NAME/SYSTEM",
		"tfr://127.0.0.1/a/b/c?version=new":                 "a version or a constraint",
		"http://127.0.0.1/m.tar.xz?token=" + secret:         `"tar.xz" archives are not supported`,
		"s3::http://127.0.0.1/b?aws_access_token=" + secret: "BUCKET/KEY",
		"file:///dev/null?archive=zip":                      "regular file",
	} {
		wantRefusal(t, f, remote, want)
	}
}

func TestAFragmentHidesNoRef(t *testing.T) {
	if _, _, err := Canonical("git::https://example.com/infra.git#main?ref=v1"); err == nil || !strings.Contains(err.Error(), "# before") {
		t.Errorf("got %v", err)
	}
}

func FuzzAddress(f *testing.F) {
	for _, c := range addresses {
		f.Add(c.text, "p@ss/w?rd")
	}
	f.Fuzz(func(t *testing.T, text, password string) {
		root, _ := Split(text)
		if again, subdir := Split(root); again != root || subdir != "" {
			t.Fatalf("the root %q splits again, into %q and %q", root, again, subdir)
		}
		a, err := parse(root)
		if IsLocal(root) || err != nil || a.url.Host == "" || strings.Contains(text, secret) {
			return
		}
		location, query, _ := Canonical(root)
		before, fragment, _ := strings.Cut(location, "#")
		if again, _, err := Canonical(before + "?" + query + "#" + fragment); err != nil || again != location {
			t.Fatalf("%q is spelled %q, and then %q: %v", root, location, again, err)
		}
		if public, err := parse(WithoutCredentials(root)); err == nil && isHTTP(public.url) && public.url.User != nil {
			t.Fatalf("%q keeps its login in %q", root, WithoutCredentials(root))
		}
		a.url.User = url.UserPassword("user", secret+password)
		if shown := a.String() + a.scrub("failed: "+a.url.String()) + origin(a); strings.Contains(shown, secret) {
			t.Fatalf("the password shows in %q", shown)
		}
	})
}
