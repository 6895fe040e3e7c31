// Package source understands the addresses of modules and downloads them: git
// repositories, registry modules, archives and S3 objects. An address is parsed into
// its kind, URL and query, and a [Fetcher] hands it to the getter of that kind, once for
// all who ask. A getter reads its settings and tokens from the process's environment,
// with the unit's credentials laid over it. No error shows the credentials of an address.
package source

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	forcedKind = regexp.MustCompile(`^([A-Za-z0-9]+)::`)
	urlScheme  = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://`)
	scpForm    = regexp.MustCompile(`^([^@/:]+)@([^@/:]+):/?(.*)$`)
	forgeForm  = regexp.MustCompile(`^((?:https?://)?(?:github\.com|gitlab\.com|bitbucket\.org)/[^/]+/[^/]+)(?:/(.*))?$`)
	bucketForm = regexp.MustCompile(`^(?:([^/]+)\.)?(s3(?:[.-][a-z0-9-]+)?)\.amazonaws\.com/(.*)$`)
	knownHost  = regexp.MustCompile(`^(github\.com|gitlab\.com|bitbucket\.org|[^/]+\.amazonaws\.com|[^/]+\.googleapis\.com)/`)
	httpLogin  = regexp.MustCompile(`(https?://)[^/]*@`)
	userInfo   = regexp.MustCompile(`://[^?\s]*@`)
)

// Split separates what is downloaded or copied, with its query, from the folder
// inside it that follows "//".
func Split(address string) (root, subdir string) {
	root, query := cutQuery(address)
	start := len(forcedKind.FindString(root))
	start += len(forcedKind.FindString(root[start:])) // git's remote helper
	start += len(urlScheme.FindString(root[start:]))
	if at := strings.Index(root[start:], "//"); at >= 0 {
		root, subdir = root[:start+at], root[start+at+2:]
	}
	// In "github.com/owner/repo/folder" the repository ends without a "//".
	if m := forgeForm.FindStringSubmatch(root); m != nil && m[2] != "" && isRepository(root, query) && !inSubgroup(root) {
		root, subdir = m[1], path.Join(m[2], subdir)
	}
	return root + query, subdir
}

// IsLocal reports whether address is a path, as opposed to a URL or a shorthand for one.
func IsLocal(address string) bool {
	return !forcedKind.MatchString(address) && !urlScheme.MatchString(address) &&
		!scpForm.MatchString(address) && !knownHost.MatchString(address)
}

// Canonical spells a remote address out the way Terragrunt does before it names a
// working directory after it. Both results may hold credentials.
func Canonical(remote string) (location, query string, err error) {
	a, err := parse(remote)
	if err != nil {
		return "", "", err
	}
	return a.prefix() + a.bare().String(), a.query.Encode(), nil
}

// WithoutCredentials returns an address without a subfolder in a form that may be written to a file.
// See [Fetcher.Remember].
func WithoutCredentials(remote string) string {
	body, query := cutQuery(remote)
	body = httpLogin.ReplaceAllString(strings.TrimRight(body, "/"), "$1")
	kept := slices.DeleteFunc(strings.Split(strings.TrimPrefix(query, "?"), "&"), func(parameter string) bool {
		name, _, _ := strings.Cut(parameter, "=")
		return !slices.Contains([]string{"ref", "depth", "version", "archive", "checksum", "region"}, name)
	})
	if len(kept) == 0 {
		return body
	}
	return body + "?" + strings.Join(kept, "&")
}

// address is a remote address without a subfolder.
type address struct {
	kind   string // "git", "tfr", "https", ...
	forced bool   // kind is a "kind::" prefix, not the URL's scheme
	helper string // git's remote helper, such as "codecommit::"
	url    *url.URL
	query  url.Values
	// env is that of whoever downloads it.
	env environment
}

func parse(remote string) (address, error) {
	prefix := forcedKind.FindString(remote)
	text, helper := remote[len(prefix):], ""
	if prefix == "git::" {
		helper = forcedKind.FindString(text)
	}
	kind, text := expand(strings.TrimSuffix(prefix, "::"), text[len(helper):])
	u, err := url.Parse(text)
	if err != nil || !urlScheme.MatchString(text) {
		// Credentials cannot be told from the rest here, so none of the text is shown.
		return address{}, errors.New("the source address is not a valid URL: write it like " +
			"git::https://host/repo.git//folder?ref=v1, and percent-encode special characters in credentials")
	}
	a := address{kind: kind, forced: kind != "", helper: helper, url: u}
	if !a.forced {
		a.kind = u.Scheme
	}
	if strings.Contains(u.Fragment, "?") { // a ref there would be ignored, and another revision fetched
		return address{}, errors.New("the source address has a # before its ?, which hides all that follows: remove it, or write it as %23")
	}
	if a.query, err = url.ParseQuery(u.RawQuery); err != nil {
		return address{}, fmt.Errorf("source %s: the part after ? is not a valid query", a)
	}
	return a, nil
}

// expand turns a shorthand into a URL, and names the kind that it implies.
func expand(kind, text string) (string, string) {
	body, query := cutQuery(text)
	hasScheme := urlScheme.MatchString(body)
	if forgeForm.MatchString(body) && isRepository(body, query) && (kind == "" || !hasScheme) {
		repository := strings.TrimSuffix(body, "/")[len(urlScheme.FindString(body)):]
		return cmp.Or(kind, "git"), "https://" + strings.TrimSuffix(repository, ".git") + ".git" + query
	}
	if hasScheme {
		return kind, text
	}
	if m := scpForm.FindStringSubmatch(body); m != nil {
		return cmp.Or(kind, "git"), "ssh://" + m[1] + "@" + m[2] + "/" + m[3] + query
	}
	if m := bucketForm.FindStringSubmatch(body); m != nil {
		return cmp.Or(kind, "s3"), "https://" + m[2] + ".amazonaws.com/" + path.Join(m[1], m[3]) + query
	}
	switch {
	case strings.HasPrefix(body, "/"):
		return kind, (&url.URL{Scheme: "file", Path: body}).String() + query
	case strings.Contains(body, ".googleapis.com/"):
		return cmp.Or(kind, "gcs"), "https://" + text
	case knownHost.MatchString(body):
		return kind, "https://" + text
	}
	return kind, text
}

// isRepository tells a forge's repositories from the archives that it also serves.
func isRepository(body, query string) bool {
	return formatOf(body) == "" && !strings.Contains(query, "archive=")
}

// inSubgroup reports whether a repository's own name, by its ending, lies deeper than owner/repo.
func inSubgroup(body string) bool { return strings.HasSuffix(body, ".git") }

// cutQuery keeps the "?" with the query.
func cutQuery(text string) (body, query string) {
	if at := strings.IndexByte(text, '?'); at >= 0 {
		return text[:at], text[at:]
	}
	return text, ""
}

// prefix is what stands before the URL.
func (a address) prefix() string {
	if !a.forced {
		return ""
	}
	return a.kind + "::" + a.helper
}

// bare is the URL without its query.
func (a address) bare() *url.URL {
	u := *a.url
	u.RawQuery, u.ForceQuery = "", false
	return &u
}

// String is the address without credentials. Of the query, which may hold a
// signature or a key, it shows only what selects the revision.
func (a address) String() string {
	text := a.prefix() + userInfo.ReplaceAllString(a.bare().String(), "://")
	for _, name := range []string{"ref", "version"} {
		if value := a.query.Get(name); value != "" {
			return text + "?" + name + "=" + value
		}
	}
	return text
}

// scrub removes the address's credentials from what another program printed.
func (a address) scrub(text string) string {
	text = userInfo.ReplaceAllString(text, "://")
	password, _ := a.url.User.Password()
	for _, secret := range []string{password, a.query.Get("aws_access_key_secret"), a.query.Get("aws_access_token")} {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	return text
}
