package engine

import (
	"strings"
	"unicode/utf8"

	tfjson "github.com/hashicorp/terraform-json"
)

// An Object is a resource's type, and those of its top-level attributes that are text.
type Object struct {
	Type       string
	Attributes map[string]string
}

// ChangedObjects lists the real objects that the plan changes or imports. One that is imported has no attributes yet, and so stands for its whole type.
func (d *Details) ChangedObjects() (objects []Object) {
	for _, r := range d.resources {
		before, exists := r.Change.Before.(map[string]any)
		switch {
		case r.Change.Importing != nil:
			objects = append(objects, Object{Type: r.Type})
		case exists && !r.Change.Actions.NoOp() && !livesInState(r):
			o := Object{Type: r.Type, Attributes: map[string]string{}}
			for name, value := range before {
				// The plan's JSON has lost the bytes that are no text.
				if text, isText := value.(string); isText && !strings.ContainsRune(text, utf8.RuneError) {
					o.Attributes[name] = text
				}
			}
			objects = append(objects, o)
		}
	}
	return objects
}

// livesInState says that a resource is the engine's own, and has nothing outside to be read.
func livesInState(r *tfjson.ResourceChange) bool {
	return strings.HasPrefix(r.ProviderName, "terraform.io/builtin/")
}
