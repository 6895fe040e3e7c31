package engine

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"
)

// A Lock is a backend's lock on a state. What the backend does not say of it is empty.
type Lock struct {
	ID, Who, Operation string
	Created            time.Time
}

// heldID is how the http and cloud backends name the lock that is held.
var heldID = regexp.MustCompile(`already\s+locked:\s+ID=(\S+)|\(lock\s+ID:\s+"([^"]+)"\)`)

// Lock returns the lock that the engine ran into, if that is why it failed.
//
// Several backends print the asker's own "Lock Info". To pass that on would make
// a live run's lock look like one's own, left over and safe to break.
func (e *Error) Lock() (Lock, bool) {
	message, info, found := strings.Cut(e.Text, "Lock Info:")
	if !found || !strings.Contains(message, "Error acquiring the state lock") {
		return Lock{}, false
	}
	lock := parseLockInfo(info)
	if match := heldID.FindStringSubmatch(message); match != nil && match[1]+match[2] != lock.ID {
		return Lock{ID: match[1] + match[2]}, true
	} else if match == nil && (e.asked(lock) || says(message, `workspace is already locked|already locked for workspace|failed to (unmarshal|read) body`)) {
		return Lock{}, true
	}
	return lock, true
}

// asked says whether the lock may be the very one that the engine asked for.
func (e *Error) asked(lock Lock) bool {
	host, _ := os.Hostname()
	return !e.started.IsZero() && strings.HasSuffix(lock.Who, "@"+host) && !lock.Created.Before(e.started)
}

func parseLockInfo(info string) Lock {
	fields := map[string]string{}
	for line := range strings.Lines(info) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok && fields[name] == "" {
			fields[name] = strings.TrimSpace(value)
		}
	}
	created, _ := time.Parse("2006-01-02 15:04:05.999999999 -0700 MST", fields["Created"])
	return Lock{ID: fields["ID"], Who: fields["Who"], Operation: strings.TrimPrefix(fields["Operation"], "OperationType"), Created: created}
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
