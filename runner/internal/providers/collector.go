package providers

import (
	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/providers/proxy"
)

// withFewerCollections sets GOGC so that the engine collects garbage half as often: with cut-down
// schemas it has memory to spare. It leaves the session alone if a wrapper or a provisioner
// would inherit the variable, or if the user has tuned the collector.
func (s *Service) withFewerCollections(session engine.Session, step Step) engine.Session {
	passedOn := s.wrapper(session.Engine).exists || step.Verb == Apply && step.Module.RunsLocalExec()
	if passedOn || proxy.TunesCollector(session.Environ()) {
		return session
	}
	return withVariables(session, map[string]string{"GOGC": "200"})
}
