package review

import (
	"context"
	"fmt"
	"strings"

	"github.com/stackrun/stackrun/cmd/internal/ci/api"
)

// MaxMarkdown leaves room for the rest of a comment in GitHub's 65,536 characters.
const MaxMarkdown = 62_000

// A Comment is the plan of a request, as one pipeline shows it.
type Comment struct {
	// Pipeline is the pipeline's name. Each has a comment of its own.
	Pipeline string
	Markdown string
	// OnlyUpdate is for a plan that is not worth a new comment.
	OnlyUpdate bool
}

// Post writes the comment, or rewrites the one that is there.
func Post(ctx context.Context, host Host, request Request, comment Comment) error {
	err := host.usable()
	denied := err != nil
	if err == nil {
		err = post(ctx, host, request, comment)
		denied = api.Refused(err)
	}
	if denied {
		return fmt.Errorf("%w. %s", err, host.access(true))
	}
	return err
}

func post(ctx context.Context, host Host, request Request, comment Comment) error {
	head, err := host.head(ctx, request)
	if err != nil {
		return err
	}
	if head != request.Head {
		return fmt.Errorf("the request has moved on to commit %.12s, whose own job comments", head)
	}
	marker := "<!-- stackrun plan: " + comment.Pipeline + " -->\n"
	// GitLab obeys a line that starts with a slash, such as /merge.
	body := marker + strings.ReplaceAll("\n"+comment.Markdown, "\n/", "\n /") +
		fmt.Sprintf("\nPlanned by [`%s`](%s) for commit %s.\n", comment.Pipeline, host.JobURL(), request.Head)
	// A new comment may have arrived though its call failed, so each attempt looks first.
	for range 3 {
		var id int64
		if id, err = host.ownComment(ctx, request, strings.TrimSpace(marker)); err != nil || id == 0 && comment.OnlyUpdate {
			break
		}
		if err = host.writeComment(ctx, request, id, body); err == nil || id != 0 || api.Refused(err) {
			break
		}
	}
	return err
}
