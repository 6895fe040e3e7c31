package secrets

import "strings"

// A trie is a set of strings, as a radix tree: it takes a new one without being
// rebuilt, and a long one in a single node. The zero value is empty.
type trie struct {
	// label is the text between the parent and this node.
	label string
	// member says that a string ends here.
	member bool
	// initials has the first byte of each child's label.
	initials string
	children []*trie
}

func (t *trie) empty() bool { return len(t.children) == 0 }

func (t *trie) child(initial byte) *trie {
	if at := strings.IndexByte(t.initials, initial); at >= 0 {
		return t.children[at]
	}
	return nil
}

func (t *trie) adopt(child *trie) {
	t.initials += child.label[:1]
	t.children = append(t.children, child)
}

func (t *trie) insert(text string) {
	for text != "" {
		child := t.child(text[0])
		if child == nil {
			child = &trie{label: text}
			t.adopt(child)
		}
		shared := 0
		for shared < min(len(text), len(child.label)) && text[shared] == child.label[shared] {
			shared++
		}
		if shared < len(child.label) {
			rest := *child
			rest.label = child.label[shared:]
			*child = trie{label: child.label[:shared]}
			child.adopt(&rest)
		}
		t, text = child, text[shared:]
	}
	t.member = true
}

// longest returns the length of the longest member that text starts with, or 0.
// followedBy, unless nil, must accept the text after it.
func (t *trie) longest(text string, followedBy func(rest string) bool) (length int) {
	for at := 0; at < len(text); {
		t = t.child(text[at])
		if t == nil || !strings.HasPrefix(text[at:], t.label) {
			break
		}
		at += len(t.label)
		if t.member && (followedBy == nil || followedBy(text[at:])) {
			length = at
		}
	}
	return length
}
