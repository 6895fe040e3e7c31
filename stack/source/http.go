package source

import (
	"context"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

const maxAnswerBytes = 1 << 20 // of a page or a JSON document that names an address

var referralTag = regexp.MustCompile(`(?i)<meta\s+name=["']terraform-get["']\s+content=["']([^"']+)["']`)

// getHTTP downloads an archive, or asks any other URL where its module is.
func (f *Fetcher) getHTTP(ctx context.Context, a address, referrals int) (string, error) {
	u := *a.url
	if u.User == nil {
		var err error
		if u.User, err = netrcLogin(&u, a.env); err != nil {
			return "", err
		}
	}
	// Signed URLs depend on the order and the spelling of their parameters.
	var kept []string
	for parameter := range strings.SplitSeq(u.RawQuery, "&") {
		if name, _, _ := strings.Cut(parameter, "="); name != "" && name != "archive" && name != "checksum" {
			kept = append(kept, parameter)
		}
	}
	if a.format() != "" {
		u.RawQuery = strings.Join(kept, "&")
		return f.getArchive(ctx, a, &u)
	}
	u.RawQuery = strings.Join(append(kept, "terraform-get=1"), "&")
	location, page, err := f.ask(ctx, &u, "")
	if err != nil {
		return "", err
	}
	if m := referralTag.FindSubmatch(page); m != nil && location == "" {
		location = html.UnescapeString(string(m[1]))
	}
	if location == "" {
		return "", errors.New("it is not named like an archive, and the server sent no X-Terraform-Get: " +
			"add ?archive=zip (or tar.gz) to an archive, or git:: before a repository")
	}
	return f.follow(ctx, resolve(&u, location), a.env, referrals)
}

func (f *Fetcher) getArchive(ctx context.Context, a address, u *url.URL) (string, error) {
	if err := checkFormat(a.format()); err != nil {
		return "", err
	}
	response, err := f.request(ctx, u, "")
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.ContentLength > f.maxBytes {
		return "", f.errTooLarge()
	}
	dir, err := f.tempDir()
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	file, err := os.Create(filepath.Join(dir, "archive"))
	if err != nil {
		return "", err
	}
	size, err := io.Copy(file, io.LimitReader(response.Body, f.maxBytes+1))
	if err := errors.Join(err, file.Close()); err != nil {
		return "", err
	}
	if size > f.maxBytes {
		return "", f.errTooLarge()
	}
	return f.unpack(a, file.Name())
}

// ask returns the X-Terraform-Get header and the body of a short answer.
func (f *Fetcher) ask(ctx context.Context, u *url.URL, token string) (location string, body []byte, err error) {
	response, err := f.request(ctx, u, token)
	if err != nil {
		return "", nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	return response.Header.Get("X-Terraform-Get"), body, err
}

// statusError is an answer other than success.
type statusError struct {
	host string
	code int
}

func (e statusError) Error() string {
	return fmt.Sprintf("%s answered %d %s", e.host, e.code, http.StatusText(e.code))
}

func (f *Fetcher) request(ctx context.Context, u *url.URL, token string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, withoutURL(err)
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := f.client.Do(request)
	if err != nil {
		return nil, withoutURL(err)
	}
	if response.StatusCode/100 != 2 {
		response.Body.Close()
		return nil, statusError{u.Host, response.StatusCode}
	}
	return response, nil
}

// withoutURL drops the URL, with its query, that net/http puts in its errors.
func withoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}

// resolve makes a location that is relative to the server's own URL absolute.
func resolve(base *url.URL, location string) string {
	root, subdir := Split(location)
	relative, err := url.Parse(root)
	if err != nil || !IsLocal(location) {
		return location
	}
	body, query := cutQuery(base.ResolveReference(relative).String())
	if subdir != "" {
		body += "//" + subdir
	}
	return body + query
}
