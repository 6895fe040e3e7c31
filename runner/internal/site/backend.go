package site

import "github.com/zclconf/go-cty/cty"

// WrittenBackend returns the backend as the files have it, without an init. whole
// says that no -backend-config adds to that.
func (s *Site) WrittenBackend() (kind string, settings map[string]cty.Value, whole bool) {
	kind, settings = s.writtenBackend()
	return kind, settings, len(s.backendArguments()) == 0
}
