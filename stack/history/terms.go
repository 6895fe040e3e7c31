package history

// This file tells what a unit's files and inputs say, whatever their layout.

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack/internal/unit"
)

// Terms count the words of some texts, and the names that are made of them, such as db-1 or 10.0.0.0/16.
type Terms map[term]int

type term struct {
	text    string
	isWhole bool
	// key is that of a setting, such as name = "orders", or "" for a text wherever it stands.
	key string
}

var (
	wholeName = regexp.MustCompile(`[\pL\pN_]([\pL\pN_./-]*[\pL\pN_])?`)
	word      = regexp.MustCompile(`[\pL\pN]+`)
	comment   = regexp.MustCompile(`(?m)(^|\s)(#|//).*`)
	setting   = regexp.MustCompile(`([\w-]+)"?\s*[=:]\s*"([^"\n]+)"`)
	// wayUp starts a relative path, whose folders change as a file is moved.
	wayUp = regexp.MustCompile(`\.\./[\pL\pN_./-]*/`)
)

func (t Terms) addText(text string) {
	for _, name := range wholeName.FindAllString(text, -1) {
		t[term{text: name, isWhole: true}]++
		for _, part := range word.FindAllString(name, -1) {
			t[term{text: part}]++
		}
	}
}

func (t Terms) addValues(values map[string]cty.Value) {
	for _, value := range values {
		bare, _ := value.UnmarkDeep()
		for _, part := range cty.DeepValues(bare) {
			switch {
			case !part.IsKnown() || part.IsNull():
			case part.Type() == cty.String:
				t.addText(part.AsString())
			case part.Type() == cty.Number:
				t.addText(part.AsBigFloat().Text('f', -1))
			}
		}
	}
}

// In returns those that some values have.
func (t Terms) In(values map[string]cty.Value) Terms {
	theirs := Terms{}
	theirs.addValues(values)
	return theirs.sharedWith(t)
}

// OccurIn reports whether some values have any of them.
func (t Terms) OccurIn(values map[string]cty.Value) bool { return len(t.In(values)) > 0 }

func (t Terms) without(others ...Terms) Terms {
	rest := maps.Clone(t)
	maps.DeleteFunc(rest, func(one term, _ int) bool {
		return slices.ContainsFunc(others, func(other Terms) bool { return other[one] > 0 })
	})
	return rest
}

func (t Terms) with(other Terms) Terms {
	all := maps.Clone(t)
	maps.Copy(all, other)
	return all
}

func (t Terms) sharedWith(other Terms) Terms { return t.without(t.without(other)) }

// texts takes each setting for its text.
func (t Terms) texts() Terms {
	texts := Terms{}
	for one := range t {
		if one.key != "" {
			texts[term{text: one.text, isWhole: true}] = 1
			one.key = ""
		}
		texts[one] = 1
	}
	return texts
}

// takenFrom returns those of theirs that are more often here than before, and were more often there.
func (t Terms) takenFrom(theirs, before Terms) Terms {
	taken := maps.Clone(theirs)
	maps.DeleteFunc(taken, func(one term, count int) bool { return min(count, t[one]) <= before[one] })
	return taken
}

// distanceTo counts the terms to add and to take away.
func (t Terms) distanceTo(other Terms) (edits int) {
	for one, count := range t {
		edits += max(count-other[one], 0)
	}
	for one, count := range other {
		edits += max(count-t[one], 0)
	}
	return edits
}

// A wording has a unit's terms.
type wording struct {
	// own are of a stack's values, and of the code and data in its folder, with the modules that lie there. all adds its inputs.
	own, all Terms
	// settings are the texts that those files and the inputs give to a key.
	settings Terms
	// folder has those of its path's last element.
	path, folder Terms
}

func (h *History) wordingOf(ctx context.Context, u *unit.Unit) wording {
	return h.wordings.Get(u, func() wording {
		code, dirs := LocalCodeOf(context.WithoutCancel(ctx), u), []string{u.Dir} // the answer is kept
		w := wording{own: Terms{}, settings: Terms{}, path: Terms{}, folder: Terms{}}
		w.own.addValues(code.given.Values)
		if code.module != nil {
			dirs = append(dirs, slices.DeleteFunc(code.module.Dirs(), func(dir string) bool { return !strings.HasPrefix(dir, u.Dir+"/") })...)
		}
		slices.Sort(dirs)
		for _, dir := range slices.Compact(dirs) {
			w.addFilesIn(dir)
		}
		w.all = maps.Clone(w.own)
		w.all.addValues(code.given.Inputs)
		w.all.addText(u.Instance + " " + u.Workspace)
		for key, value := range code.given.Inputs {
			if bare, _ := value.Unmark(); bare.Type() == cty.String && bare.IsKnown() && !bare.IsNull() {
				w.settings[term{text: bare.AsString(), key: key}] = 1
			}
		}
		w.path.addText(strings.TrimPrefix(unit.ProjectOf(u).RealPaths(u.ID), h.Root))
		w.folder.addText(filepath.Base(u.ID))
		return w
	})
}

// mostWorded is how many bytes of a file count, since one of data may be long.
const mostWorded = 64 << 10

func isWorded(name string) bool {
	return name[0] != '.' && name != stateOverride && slices.Contains([]string{".hcl", ".json", ".tf", ".tfvars", ".tofu", ".yaml", ".yml"}, filepath.Ext(name))
}

func (w wording) addFilesIn(dir string) {
	entries, _ := os.ReadDir(dir) // a stack's unit may have no folder
	for _, entry := range entries {
		if !isWorded(entry.Name()) {
			continue
		}
		data, _ := os.ReadFile(filepath.Join(dir, entry.Name())) // the unit's own run reports one that it needs
		text := wayUp.ReplaceAllString(comment.ReplaceAllString(string(data[:min(len(data), mostWorded)]), ""), "")
		w.own.addText(text)
		for _, match := range setting.FindAllStringSubmatch(text, -1) {
			w.settings[term{text: match[2], key: match[1]}] = 1
		}
	}
}
