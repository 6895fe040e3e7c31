// Package api calls the REST APIs of GitHub and GitLab from a job, with paging,
// retries and regard for rate limits.
package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// TokenVariable holds a token for stackrun alone. GITHUB_TOKEN would also reach
// the engine's providers.
const TokenVariable = "STACKRUN_CI_TOKEN"

const (
	// PageSize is the most items that either system puts on a page.
	PageSize = 100
	// maxPages ends the paging of a server that always has another.
	maxPages = 100
	// maxBodyBytes bounds an answer.
	maxBodyBytes = 64 << 20

	gitHubHeader = "Authorization"
	// gitHubVersion has a request's merge_commit_sha, which later ones lack.
	gitHubVersion = "2022-11-28"
)

// A Client speaks to one API with one token.
type Client struct {
	base, header, token string
	sleep               func(context.Context, time.Duration) error
}

// GitHub returns the client of a job's environment, or nil if it has no token.
func GitHub(getenv func(string) string) *Client {
	token := cmp.Or(getenv(TokenVariable), getenv("GITHUB_TOKEN"))
	if token == "" || getenv("GITHUB_API_URL") == "" {
		return nil
	}
	return &Client{getenv("GITHUB_API_URL"), gitHubHeader, "Bearer " + token, sleep}
}

// GitLab returns a client with the access token in [TokenVariable], or else
// [GitLabJob].
func GitLab(getenv func(string) string) *Client {
	if token := getenv(TokenVariable); token != "" {
		return &Client{getenv("CI_API_V4_URL"), "PRIVATE-TOKEN", token, sleep}
	}
	return GitLabJob(getenv)
}

// GitLabJob returns a client with the job's own token, or nil if it has none.
func GitLabJob(getenv func(string) string) *Client {
	if token := getenv("CI_JOB_TOKEN"); token != "" {
		return &Client{getenv("CI_API_V4_URL"), "JOB-TOKEN", token, sleep}
	}
	return nil
}

// Get decodes the JSON at a path.
func (c *Client) Get(ctx context.Context, path string, into any) error {
	_, err := c.getJSON(ctx, path, into)
	return err
}

// Download returns the file at a path.
func (c *Client) Download(ctx context.Context, path string) ([]byte, error) {
	answer, err := c.call(ctx, http.MethodGet, path, nil)
	return answer.body, err
}

// Send writes a value as JSON. A POST that may have arrived is not repeated.
func (c *Client) Send(ctx context.Context, method, path string, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	_, err = c.call(ctx, method, path, body)
	return err
}

// Pages decodes each page of a list and gives it to visit, until that wants no more.
func Pages[Page any](ctx context.Context, c *Client, path string, query url.Values, visit func(Page) (more bool)) error {
	for number := 1; number <= maxPages; number++ {
		// The next page is asked for by number: a link could name another host.
		paging := url.Values{"per_page": {strconv.Itoa(PageSize)}, "page": {strconv.Itoa(number)}}
		var page Page
		header, err := c.getJSON(ctx, strings.TrimSuffix(path+"?"+paging.Encode()+"&"+query.Encode(), "&"), &page)
		if err != nil {
			return err
		}
		last := header.Get("X-Next-Page") == "" && !strings.Contains(header.Get("Link"), `rel="next"`)
		if !visit(page) || last {
			return nil
		}
	}
	return fmt.Errorf("GET %s: the list has more than %d pages", c.base+path, maxPages)
}

func (c *Client) getJSON(ctx context.Context, path string, into any) (http.Header, error) {
	answer, err := c.call(ctx, http.MethodGet, path, nil)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(answer.body, into); err != nil {
		return nil, fmt.Errorf("GET %s: %w", c.base+path, err)
	}
	return answer.header, nil
}

type answer struct {
	status int
	header http.Header
	body   []byte
}

func (c *Client) callOnce(ctx context.Context, method, path string, body []byte) (answer, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	request.Header.Set(c.header, c.token)
	if c.header == gitHubHeader {
		request.Header.Set("X-GitHub-Api-Version", gitHubVersion)
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	client := http.Client{Timeout: time.Minute, CheckRedirect: c.redirect}
	response, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return answer{}, failed.Err // the address of a download is signed, and so a secret
	}
	defer response.Body.Close()
	content, err := io.ReadAll(io.LimitReader(response.Body, maxBodyBytes+1))
	return answer{response.StatusCode, response.Header, content}, err
}

// redirect lets a download go on to the storage behind the API, without the token.
func (c *Client) redirect(next *http.Request, earlier []*http.Request) error {
	first := earlier[0]
	if first.Method != http.MethodGet || len(earlier) > 5 {
		return http.ErrUseLastResponse
	}
	if next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host {
		next.Header.Del(c.header)
	}
	return nil
}
