package providers

import "github.com/stackrun/stackrun/runner/internal/engine"

// withFewerCollections sets GOGC so that the engine collects garbage half as often: with cut-down
// schemas it has memory to spare. It leaves the session alone if a wrapper or a provisioner
// would inherit the variable, or if the user has tuned the collector.
func (s *Service) withFewerCollections(session engine.Session, step Step) engine.Session {
	passedOn := s.wrapper(session.Engine).exists || step.Verb == Apply && step.Module.RunsLocalExec()
	if passedOn || session.Env["GOGC"]+session.Env["GOMEMLIMIT"] != "" {
		return session
	}
	return withVariables(session, map[string]string{"GOGC": "200"})
}
