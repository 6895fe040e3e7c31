package api

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"
)

// A reply is a status, or 0 for a connection that breaks, and pairs of header and value.
type reply struct {
	status  int
	headers []string
}

// scripted answers with each reply in turn, then with success. It records the pauses.
func scripted(t *testing.T, replies ...reply) (client *Client, calls *int, pauses *[]time.Duration) {
	calls, pauses = new(int), new([]time.Duration)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		*calls++
		if *calls <= len(replies) {
			r := replies[*calls-1]
			if r.status == 0 {
				panic(http.ErrAbortHandler)
			}
			for pair := range slices.Chunk(r.headers, 2) {
				w.Header().Set(pair[0], pair[1])
			}
			w.WriteHeader(r.status)
		}
		fmt.Fprint(w, "[]")
	}))
	t.Cleanup(server.Close)
	return &Client{server.URL, "Job-Token", "hush", func(_ context.Context, pause time.Duration) error {
		*pauses = append(*pauses, pause)
		return nil
	}}, calls, pauses
}

func usedUp(wait time.Duration) reply {
	return reply{403, []string{"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", fmt.Sprint(time.Now().Add(wait).Unix())}}
}

func TestRetries(t *testing.T) {
	for name, c := range map[string]struct {
		method    string
		replies   []reply
		calls     int
		lastPause time.Duration // at least
		err       string
		refused   bool
	}{
		"faults that pass":          {method: "GET", replies: []reply{{}, {status: 502}, {status: 503}}, calls: 4, lastPause: 4 * time.Second},
		"a fault that stays":        {method: "GET", replies: slices.Repeat([]reply{{status: 500}}, 9), calls: 5, err: "500"},
		"a pause that is asked for": {method: "POST", replies: []reply{{429, []string{"Retry-After", "42"}}}, calls: 2, lastPause: 42 * time.Second},
		"a limit without a time":    {method: "GET", replies: []reply{{status: 429}}, calls: 2, lastPause: time.Minute},
		"an allowance back soon":    {method: "GET", replies: []reply{usedUp(2 * time.Minute)}, calls: 2, lastPause: time.Minute},
		"an allowance back late":    {method: "GET", replies: []reply{usedUp(time.Hour)}, calls: 1, err: "rate limit is used up until"},
		"no permission":             {method: "GET", replies: []reply{{status: 403}}, calls: 1, err: "403", refused: true},
		"a POST that may have come": {method: "POST", replies: []reply{{status: 502}}, calls: 1, err: "502"},
		"a POST that is sent on":    {method: "POST", replies: []reply{{301, []string{"Location", "/other"}}}, calls: 1, err: "301"},
	} {
		t.Run(name, func(t *testing.T) {
			client, calls, pauses := scripted(t, c.replies...)
			_, err := client.call(t.Context(), c.method, "/x", nil)
			if (err == nil) != (c.err == "") || !strings.Contains(fmt.Sprint(err), c.err) || Refused(err) != c.refused || strings.Contains(fmt.Sprint(err), "hush") {
				t.Errorf("got %v", err)
			}
			if *calls != c.calls || len(*pauses) != c.calls-1 || c.lastPause > 0 && (*pauses)[c.calls-2] < c.lastPause {
				t.Errorf("%d calls, with the pauses %v", *calls, *pauses)
			}
		})
	}
}

func TestPagingEnds(t *testing.T) {
	link, next := reply{200, []string{"Link", `<http://127.0.0.1:1/x?page=2>; rel="next"`}}, reply{200, []string{"X-Next-Page", "3"}}
	client, calls, _ := scripted(t, link, next)
	if err := Pages(t.Context(), client, "/x", nil, func([]int) bool { return true }); err != nil || *calls != 3 {
		t.Errorf("%d calls: %v", *calls, err)
	}
	client, _, _ = scripted(t, slices.Repeat([]reply{next}, 2*maxPages)...)
	if err := Pages(t.Context(), client, "/x", nil, func([]int) bool { return true }); err == nil {
		t.Error("a list without an end was taken for whole")
	}
}
