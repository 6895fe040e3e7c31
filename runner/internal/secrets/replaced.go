package secrets

import (
	"slices"
	"strconv"
	"strings"
)

// AddReplaced learns from the text of a plan the values that secrets replace,
// which after a rotation no producer's state has any more. It needs the whole
// diff, in which an old value comes before the new one, and may be far from it.
func (s *Set) AddReplaced(plan string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.values.empty() {
		return
	}
	var replaced []string
	for _, attribute := range parseDiff(plan) {
		replaced = append(replaced, s.replacedIn(attribute)...)
	}
	for _, secret := range replaced {
		s.add(secret)
	}
}

// surroundings are the text before the first secret of a value, and after the last.
type surroundings struct{ path, before, after string }

// replacedIn errs towards masking: where it cannot tell which value a secret
// takes the place of, it returns all that it might.
func (s *Set) replacedIn(a *attribute) (replaced []string) {
	// A secret that is on both sides has not been rotated.
	kept := map[string]bool{}
	removedAt := map[string][]string{}
	for _, old := range a.removed {
		text := flatten(old.value).text
		for _, found := range s.findInLeaf(text) {
			kept[text[found.start:found.end]] = true
		}
		removedAt[old.path] = append(removedAt[old.path], text)
	}
	for _, texts := range removedAt {
		slices.Sort(texts)
	}

	addedAt, anyAt, tried := map[string]bool{}, map[string]bool{}, map[surroundings]bool{}
	keyChanged, keyIsSecret := false, false
	for _, added := range a.added {
		addedAt[added.path] = true
		text := flatten(added.value).text
		fresh := slices.DeleteFunc(s.findInLeaf(text), func(found span) bool { return kept[text[found.start:found.end]] })
		if len(fresh) == 0 {
			continue
		}
		around := surroundings{added.path, text[:fresh[0].start], text[fresh[len(fresh)-1].end:]}
		switch {
		case tried[around]:
		case len(removedAt[added.path]) == 0:
			keyChanged = true
			keyIsSecret = keyIsSecret || len(s.find(strconv.Quote(added.key), true)) > 0
		default:
			middles := around.middles(removedAt[added.path])
			replaced = append(replaced, middles...)
			anyAt[added.path] = anyAt[added.path] || len(middles) == 0
		}
		tried[around] = true
	}

	for _, old := range a.removed {
		underOldKey := keyChanged && !addedAt[old.path]
		if anyAt[old.path] || underOldKey {
			replaced = append(replaced, old.value)
		}
		if underOldKey && keyIsSecret {
			replaced = append(replaced, old.key)
		}
	}
	return replaced
}

// findInLeaf also finds a short secret, which is known only with its quotes.
func (s *Set) findInLeaf(text string) []span {
	if len(text) < shortest && len(s.find(strconv.Quote(text), false)) > 0 {
		return []span{{0, len(text)}}
	}
	return s.find(text, false)
}

// middles returns what stands in these surroundings in sorted texts. It returns
// nothing unless they can all be masked on their own, and the text before them
// narrows the search.
func (around surroundings) middles(texts []string) (middles []string) {
	if around.before == "" {
		return nil
	}
	first, _ := slices.BinarySearch(texts, around.before)
	for _, text := range texts[first:] {
		rest, ok := strings.CutPrefix(text, around.before)
		if !ok {
			break
		}
		middle, ok := strings.CutSuffix(rest, around.after)
		if !ok || len(middle) < shortest {
			return nil
		}
		middles = append(middles, middle)
	}
	return middles
}
