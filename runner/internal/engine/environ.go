package engine

// Environ is the environment that the engine gets, and passes on to its providers.
func (s Session) Environ() []string { return s.job(nil).Env }
