package backend

import (
	"cmp"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// unknown stands for a setting that is not known, and marks each key that is built from one.
const unknown = "\x01"

type reader struct{ Config }

// text returns a setting, which may be a member of another, or else the first of the variables that is set; "" if none is.
func (r *reader) text(name string, variables ...string) string {
	text := settingText(r.Settings, name)
	if text == "" && r.Opaque {
		return unknown
	}
	for _, variable := range variables {
		text = cmp.Or(text, r.Getenv(variable))
	}
	return text
}

func (r *reader) optional(name, unset string) string { return cmp.Or(r.text(name), unset) }

// isEmpty tells a setting that is "" from one that is not set.
func (r *reader) isEmpty(name string) bool {
	return !r.Settings[name].IsNull() && settingText(r.Settings, name) == ""
}

// required takes a setting that is not set for one that init will be given.
func (r *reader) required(name string, variables ...string) string {
	return cmp.Or(r.text(name, variables...), unknown)
}

func settingText(settings map[string]cty.Value, name string) string {
	name, member, nested := strings.Cut(name, ".")
	value, set := settings[name]
	if !set {
		return ""
	}
	value, _ = value.UnmarkDeep()
	switch {
	case !value.IsKnown():
		return unknown
	case value.IsNull():
		return ""
	case nested && (value.Type().IsObjectType() || value.Type().IsMapType()):
		return settingText(value.AsValueMap(), member)
	case nested || !value.IsWhollyKnown():
		return unknown
	}
	if text, err := convert.Convert(value, cty.String); err == nil {
		return text.AsString()
	}
	return value.GoString()
}
