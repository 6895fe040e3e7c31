package history

import "context"

// ChangedLines is [git.Checkout.ChangedLines]. whole is false outside a checkout, in a shallow clone, and where git fails or is slow.
func (h *History) ChangedLines(ctx context.Context, limit int, globs ...string) (texts map[string]string, whole bool) {
	checkout, err := h.checkout(ctx)
	if err != nil {
		return nil, false
	}
	ctx, cancel := context.WithTimeout(ctx, glanceTimeout)
	defer cancel()
	texts, err = checkout.ChangedLines(ctx, limit, globs...)
	return texts, err == nil && !checkout.IsShallow(ctx)
}
