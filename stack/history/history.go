// Package history knows where units were before.
package history

import "github.com/stackrun/stackrun/stack"

// A Former is a unit as it was at an earlier path.
type Former = stack.Former
