package rewrite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/address"
	"github.com/stackrun/stackrun/stack/history"
	"github.com/stackrun/stackrun/stack/internal/diag"
	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/mend"
	"github.com/stackrun/stackrun/stack/internal/settings"
	"github.com/stackrun/stackrun/stack/internal/syntax"
)

// A ResourceMove is what [MoveResource] has written down. Its paths are relative to the working directory.
type ResourceMove struct {
	From, To               string
	FromAddress, ToAddress string
	// Settings is the file with the moved block.
	Settings string
	// CodeHasMoved is false while the files show that the code is still to move.
	CodeHasMoved bool
}

// NamesResource reports whether an argument of mv is UNIT:ADDRESS, and no folder.
func NamesResource(project *stack.Project, text string) bool {
	return strings.Contains(text, ":") && !disk.IsDir(disk.Abs(project.Dir, text))
}

// MoveResource records in stackrun.hcl that UNIT:ADDRESS goes to UNIT[:ADDRESS]. It touches neither code nor state.
func MoveResource(ctx context.Context, project *stack.Project, source, target string) (*ResourceMove, error) {
	h := project.History()
	from, err := parseEnd(ctx, h, source, nil)
	if err != nil {
		return nil, err
	}
	to, err := parseEnd(ctx, h, target, from.Address)
	if err != nil {
		return nil, err
	}
	giver, receiver := h.LiveAt(ctx, from.Unit), h.LiveAt(ctx, to.Unit)
	if giver == nil {
		if selves, _ := h.GoneAt(ctx, from.Unit, nil); len(selves) == 0 { // it may be deleted in the same change
			return nil, &diag.Problem{Summary: fmt.Sprintf("%.200s is no unit, and no commit has one there", h.Show(from.Unit)), Detail: "If it was applied from a branch, restore it with its backend first. To list the units, run: stackrun list"}
		}
	}
	file := h.SettingsFile(from.Unit, to.Unit)
	text, err := withEntry(h, file, from, to)
	if err == nil {
		err = checkSettings(h, file, text, "Nothing was changed.")
	}
	if err != nil {
		return nil, err
	}
	hasMoved := receiver != nil && !history.CodeOf(ctx, receiver).RulesOut(to.Address) && (giver == nil || !history.CodeOf(ctx, giver).Makes(from.Address.String()))
	return &ResourceMove{h.Show(from.Unit), h.Show(to.Unit), from.Address.String(), to.Address.String(), h.Show(file), hasMoved}, replaceFile(file, text)
}

// parseEnd reads UNIT:ADDRESS, or with a fallback a unit alone.
func parseEnd(ctx context.Context, h *history.History, text string, fallback address.Address) (end history.End, err error) {
	path, name, hasAddress := strings.Cut(text, ":")
	end = history.End{Unit: h.PresentID(ctx, disk.Abs(h.Dir, path)), Address: fallback}
	if _, inside := glob.Within(h.Area, end.Unit); !inside {
		return end, &diag.Problem{Summary: "Both units must lie below " + h.Area, Detail: "A moved block cannot lead into or out of its project."}
	}
	if instances := h.InstancesIn(ctx, end.Unit); len(instances) > 0 {
		return end, &diag.Problem{Summary: h.Show(end.Unit) + " has instances, each with a state", Detail: "Run this for each of them, as for " + instances[0].Path + "."}
	}
	if hasAddress {
		if end.Address, err = address.Parse(name); err != nil {
			return end, &diag.Problem{Summary: fmt.Sprintf("Invalid address %.200q", name), Detail: fmt.Sprintf("Please %v, in single quotes for the shell.", err)}
		}
	}
	return end, nil
}

// withEntry returns the text of stackrun.hcl with a move, in place of one that takes the same thing away from its target.
func withEntry(h *history.History, file string, from, to history.End) (text []byte, err error) {
	if disk.Exists(file) {
		if text, err = syntax.ReadFile(file); err != nil {
			return nil, err
		}
	}
	line, opposite := 0, 0
	for _, m := range h.Settings.ResourceMoves {
		giver, receiver := filepath.Join(h.Root, m.From), filepath.Join(h.Root, m.To)
		switch {
		case giver == to.Unit && slices.Equal(m.FromAddress, to.Address):
			opposite = m.At.Start.Line
		case giver != from.Unit || receiver != to.Unit:
		case slices.Equal(m.FromAddress, from.Address) && slices.Equal(m.ToAddress, to.Address):
			return text, nil
		case !slices.Equal(m.FromAddress, from.Address): // or else a second block lets the check tell of both
			line = m.At.Start.Line
		}
	}
	edits := []func(){func() {
		text = mend.WithoutResource(text, opposite, func(key string) bool {
			a, _ := address.Parse(key) // the settings have read it
			return slices.Equal(a, to.Address)
		})
	}, func() {
		var added bool
		if text, added = mend.WithResource(text, line, from.Address.String(), to.Address.String()); !added {
			text = mend.WithBlock(text, h.ResourceBlock(from, to))
		}
	}}
	if line == 0 || line > opposite { // the later block goes first, so that the other's line holds
		slices.Reverse(edits)
	}
	for _, edit := range edits {
		edit()
	}
	return text, nil
}

// checkSettings refuses a text for stackrun.hcl that would not load.
func checkSettings(h *history.History, file string, text []byte, advice string) error {
	trial, err := os.MkdirTemp("", "stackrun-settings-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(trial)
	if err := disk.WriteNew(filepath.Join(trial, settings.FileName), text, 0o600); err != nil {
		return err
	}
	_, err = settings.Read(trial)
	if fault, ok := errors.AsType[*lang.Error](err); ok {
		return &diag.Problem{Position: diag.Position{File: h.Show(file)}, Summary: "The move does not fit the moved blocks: " + fault.Summary, Detail: fault.Detail + " " + advice}
	}
	return err
}
