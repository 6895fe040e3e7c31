package engine

import (
	"fmt"
	"strings"
	"time"
)

// A Lock is a backend's lock on a state. What the backend does not say of it is empty.
type Lock struct {
	ID, Who, Operation string
	Created            time.Time
}

func (l Lock) String() string {
	text := "held by " + l.Who
	if l.Who == "" {
		text = "held by a run that the backend does not name"
	}
	if l.Operation != "" {
		text += " for " + strings.ToLower(l.Operation)
	}
	if !l.Created.IsZero() {
		text += fmt.Sprintf(", taken %s ago", time.Since(l.Created).Round(time.Second))
	}
	if l.ID != "" {
		text += " (lock " + l.ID + ")"
	}
	return text
}
