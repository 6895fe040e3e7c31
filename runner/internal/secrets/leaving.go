package secrets

// This file finds the suspect objects of a plan, as doubt.go defines them.

import (
	"encoding/json"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/module"
)

var (
	// What is named or shaped so identifies something. It is no sign of a secret, though it may be made from one.
	identifyingName = regexp.MustCompile(`(?i)(?:^|_)(?:ids?|arns?|hash|etag|md5|sha\d*|checksum|digest)$`)
	secretName      = regexp.MustCompile(`(?i)secret|token|pass|access_key|api_key`)
	cloudName       = regexp.MustCompile(`^(?:arn:aws[\w-]*:\S+|(?:https://)?[\w.-]+\.(?:amazonaws\.com|cloudfront\.net|on\.aws|azure\.com|windows\.net|googleapis\.com)(?::\d+|\.)?)$`)
	commitID        = regexp.MustCompile(`\b(?:[0-9a-f]{7,12}|[0-9a-f]{40})\b`)
	// carrierName is that of an attribute which takes any text, so that code which is not here may have set it.
	carrierName = regexp.MustCompile(`(?:^|_)(?:data|data_base64|environment|env|variables|values?|content|command|input|triggers|triggers_replace|tags|labels|annotations|settings|parameters|headers?|description)$`)
	// schemaName is that of a field of several words, as a provider or an API has them.
	schemaName = regexp.MustCompile(`^(?:[a-z]{2,}\d{0,3}(?:_[a-z]{2,}\d{0,3})+|[A-Z]?[a-z]{2,}(?:[A-Z][a-z]{2,})+)$`)
)

// A leaf is a text that leaves an object, and is in doubt.
type leaf struct {
	text string
	// attribute is the object's, field the innermost that a schema may have, and key the innermost of any kind.
	attribute, field, key string
	isKey                 bool
}

// A departure is what is in doubt of one change.
type departure struct {
	Change
	leaves []leaf
	// shown has the words of the new values.
	shown vocabulary
	// commits has the lengths of the commits' ids in those.
	commits []int
}

// AddChanges finds what must be hidden of the old values and keys of a plan. Call it once the plan's marks are learned.
// A change without values tells that its instance stays.
func (s *Set) AddChanges(changes []Change) {
	d := s.doubt.Load()
	if d == nil {
		return
	}
	vouched := vocabulary{}
	var pending []*departure
	for _, change := range changes {
		if change.IsDrift { // what has come from outside was made by no code
			vouched.learnNew(change)
		}
		if one := s.departureOf(d, change); len(one.leaves) > 0 {
			pending = append(pending, one)
		}
	}
	// What one object shows is no secret in another, as an endpoint is none in the output that repeats it.
	for count := -1; count != len(pending); {
		count = len(pending)
		pending = slices.DeleteFunc(pending, func(one *departure) bool {
			if slices.ContainsFunc(one.leaves, func(l leaf) bool { return d.isSign(one, l) && d.doubts(l.text, one.shown, vouched) }) {
				return false
			}
			for _, l := range one.leaves {
				if !one.IsDrift { // which a plan may leave out
					vouched.learnValue(l.text)
				}
			}
			return true
		})
	}
	keys := d.leavingKeys(changes)

	suspects := map[string]vocabulary{}
	d.mu.Lock()
	for _, one := range pending {
		one.accountForID()
		block := blockOf(one.Address, []string{one.leaves[0].attribute})
		if shown, has := suspects[block]; has { // another instance
			maps.Copy(shown, one.shown)
		} else {
			suspects[block], d.suspects[block] = one.shown, []vocabulary{one.shown, vouched}
		}
		for _, l := range one.leaves {
			d.fields[l.text] = d.fields[l.text] || l.isKey
		}
	}
	for key, block := range keys {
		if d.keys[key] = true; d.suspects[block] == nil {
			d.suspects[block] = []vocabulary{vouched}
		}
	}
	d.mu.Unlock()
	if d.hasFindings() {
		s.exposure.Store(d.idle)
	}
}

// addLeaving is AddChanges for the headings of what a failed plan would remove. Its errors may repeat their keys.
func (s *Set) addLeaving(headings []string) {
	var changes []Change
	for _, heading := range headings {
		for _, address := range addressInText.FindAllString(heading, -1) {
			changes = append(changes, Change{Address: strings.TrimSpace(address), Before: map[string]any{}})
		}
	}
	s.AddChanges(changes)
}

// accountForID keeps a random id readable, unless an attribute that identifies nothing has it too.
func (one *departure) accountForID() {
	for _, id := range one.leaves {
		repeats := func(l leaf) bool { return !l.identifies() && strings.Contains(l.text, id.text) }
		if id.attribute == "id" && randomID.MatchString(id.text) && !slices.ContainsFunc(one.leaves, repeats) {
			one.shown[id.text] = true
		}
	}
}

func (l leaf) identifies() bool {
	return !l.isKey && identifyingName.MatchString(l.key) && !secretName.MatchString(l.key) || cloudName.MatchString(l.text)
}

// leavingKeys returns those in doubt, in quotes, each with a block that had it.
func (d *doubt) leavingKeys(changes []Change) map[string]string {
	stays, keys := map[string]bool{}, map[string]string{}
	for _, change := range changes {
		if !change.IsDrift && (change.After != nil || change.Before == nil) {
			for _, key := range stringKey.FindAllString(change.Address, -1) {
				stays[key] = true
			}
		}
	}
	for _, change := range changes {
		for _, key := range stringKey.FindAllString(change.Address+" "+change.Former, -1) {
			if quoted := key[1 : len(key)-1]; !stays[key] && d.doubtsKey(quoted) {
				keys[quoted] = blockOf(change.Address, nil)
			}
		}
	}
	return keys
}

func (s *Set) departureOf(d *doubt, change Change) *departure {
	one := &departure{Change: change, shown: vocabulary{}}
	before, _ := change.Before.(map[string]any)
	after, _ := change.After.(map[string]any)
	f := s.exposure.Load()
	for name, old := range before {
		old = unmarked(unmarked(old, fieldOf(change.BeforeMarks, name)), fieldOf(change.AfterMarks, name))
		if old == nil || reflect.DeepEqual(old, after[name]) || f != nil && f.hidesWholly(change.Address, name) {
			continue
		}
		stays := map[string]bool{}
		eachLeaf(leaf{}, after[name], func(l leaf) { stays[l.text] = true })
		count := len(one.leaves)
		eachLeaf(leaf{attribute: name, field: name, key: name}, old, func(l leaf) {
			if !stays[l.text] && d.doubts(l.text) && !s.isMaskedWholly(l.text) {
				one.leaves = append(one.leaves, l)
			}
		})
		if len(one.leaves) == count {
			continue
		}
		eachLeaf(leaf{}, unmarked(after[name], fieldOf(change.AfterMarks, name)), func(l leaf) {
			one.shown.learnValue(l.text)
			for _, id := range commitID.FindAllString(l.text, -1) {
				one.commits = append(one.commits, len(id))
			}
		})
	}
	return one
}

func (f *exposure) hidesWholly(address, name string) bool {
	reach, _ := reachIn(f.Exposure, address, []string{name})
	return max(reach, f.reachBefore(address, []string{name})) == module.Wholly
}

func (s *Set) isMaskedWholly(text string) bool {
	return s.withoutSpans(text, nil) == Mask
}

// isSign says whether some code may have given a leaf as an argument, so that it is not just its provider's.
func (d *doubt) isSign(one *departure, l leaf) bool {
	if l.identifies() {
		return false
	}
	// A pipeline gives a new commit with each deployment, and no file has the last.
	if rest := commitID.ReplaceAllStringFunc(l.text, func(id string) string {
		if slices.Contains(one.commits, len(id)) {
			return ""
		}
		return id
	}); rest != l.text && !d.doubts(rest, one.shown) {
		return false
	}
	all := d.all()
	after, _ := one.After.(map[string]any)
	_, isDecided := after[l.attribute] // what the provider computes anew is unknown, and left out
	parts := strings.Split(blockOf(one.Address, nil), ".")
	isRead := d.idle.Declares(one.Address) || all.names[strings.Join(parts[max(len(parts)-2, 0):], ".")]
	mayBeSet := all.names[l.field] || carrierName.MatchString(l.field) || secretName.MatchString(l.field)
	return one.Address == "" || !all.whole || !isRead || mayBeSet || isDecided && !one.IsDrift
}

// learnNew learns the words that a change brings.
func (v vocabulary) learnNew(change Change) {
	old, fresh := vocabulary{}, vocabulary{}
	eachLeaf(leaf{}, unmarked(change.Before, change.BeforeMarks), func(l leaf) { old.learn(l.text) })
	eachLeaf(leaf{}, unmarked(change.After, change.AfterMarks), func(l leaf) { fresh.learnValue(l.text) })
	for word := range fresh {
		v[word] = v[word] || !old[word]
	}
}

// eachLeaf visits a value's texts as a plan shows them: a JSON document by its fields, and other text by its lines.
func eachLeaf(at leaf, value any, visit func(leaf)) {
	switch value := value.(type) {
	case json.Number:
		at.text = value.String()
		visit(at)
	case string:
		if document := documentIn(value); document != nil {
			field := at.field
			eachLeaf(at, document, func(l leaf) { l.field = field; visit(l) })
			return
		}
		for at.text = range strings.SplitSeq(value, "\n") {
			visit(at)
		}
	case []any:
		for _, item := range value {
			block, isBlock := item.(map[string]any)
			if !isBlock {
				eachLeaf(at, item, visit)
			}
			for name, inner := range block {
				eachField(leaf{attribute: at.attribute, field: name, key: name}, inner, name != strings.ToLower(name) || !fieldName.MatchString(name), visit)
			}
		}
	case map[string]any:
		for name, inner := range value {
			eachField(leaf{attribute: at.attribute, field: at.field, key: name}, inner, true, visit)
		}
	}
}

func eachField(at leaf, value any, keyIsData bool, visit func(leaf)) {
	if keyIsData && !schemaName.MatchString(at.key) {
		visit(leaf{text: at.key, attribute: at.attribute, field: at.attribute, key: at.key, isKey: true})
	}
	eachLeaf(at, value, visit)
}

func documentIn(text string) (document any) {
	if text = strings.TrimSpace(text); (strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")) && json.Valid([]byte(text)) {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		_ = decoder.Decode(&document) // it is valid
	}
	return document
}

func fieldOf(marks any, name string) any {
	if fields, isMap := marks.(map[string]any); isMap {
		return fields[name]
	}
	return marks == true
}

// unmarked returns a value less the parts that the engine hides. Both are as for [Set.AddSensitive].
func unmarked(value, marks any) any {
	switch marks := marks.(type) {
	case bool:
		if marks {
			return nil
		}
	case []any:
		if items, isList := value.([]any); isList {
			items = slices.Clone(items)
			for i := range min(len(items), len(marks)) {
				items[i] = unmarked(items[i], marks[i])
			}
			return items
		}
	case map[string]any:
		if fields, isMap := value.(map[string]any); isMap && len(marks) > 0 {
			rest := make(map[string]any, len(fields))
			for name, field := range fields {
				rest[name] = unmarked(field, marks[name])
			}
			return rest
		}
	}
	return value
}
