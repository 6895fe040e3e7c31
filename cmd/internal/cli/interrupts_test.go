package cli

import (
	"os"
	"syscall"
	"testing"

	"github.com/stackrun/stackrun/cmd/internal/assert"
)

func TestSignalsEscalate(t *testing.T) {
	var i interrupts
	var cancelled, forced bool
	i.guard(func() { forced = true })
	for _, step := range []struct {
		signal            os.Signal
		says              string
		cancelled, forced bool
	}{
		{syscall.SIGPIPE, "", false, false},
		{syscall.SIGHUP, "Nothing new will start", true, false},
		{syscall.SIGHUP, "", true, false},
		{syscall.SIGTERM, "locks may stay held", true, false},
		{syscall.SIGINT, "Killing", true, true},
	} {
		said := ""
		i.handle(step.signal, func() { cancelled = true }, func(text string) { said = text })
		assert.Contains(t, said, step.says)
		assert.Equal(t, []bool{said == "", cancelled, i.received(), forced}, []bool{step.says == "", step.cancelled, step.cancelled, step.forced})
	}
}
