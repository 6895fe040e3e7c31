package providers

import "github.com/stackrun/stackrun/runner/internal/engine"

// withFewerCollections spends some of the memory that an engine without whole
// schemas has to spare on collecting garbage half as often. It does so only where
// the variable reaches no other program, and the user has set no limit.
func (s *Service) withFewerCollections(session engine.Session, step Step) engine.Session {
	passedOn := s.wrapper(session.Engine).exists || step.Verb == Apply && step.Module.RunsLocalExec()
	if passedOn || session.Env["GOGC"]+session.Env["GOMEMLIMIT"] != "" {
		return session
	}
	return withVariables(session, map[string]string{"GOGC": "200"})
}
