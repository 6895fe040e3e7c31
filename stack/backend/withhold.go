package backend

// The command line's -backend-config holds for every unit, since a producer's bucket is as much
// needed as its consumer's. But in `apply app -backend-config=key=app` the key is app's alone.

import (
	"slices"

	"github.com/stackrun/stackrun/stack/args"
)

// namingFlags returns the command line's -backend-config pairs that name one state, as against the store of many.
func (s Setup) namingFlags(kind string) args.Flags {
	return slices.DeleteFunc(s.Flags.Only("backend-config"), func(flag args.Flag) bool {
		setting, _, isPair := flag.Assignment()
		return !isPair || !slices.Contains(namingSettings[kind], setting)
	})
}

// Without returns the setup less some of the command line's flags.
func (s Setup) Without(flags args.Flags) Setup {
	s.Flags = slices.DeleteFunc(slices.Clone(s.Flags), func(flag args.Flag) bool { return slices.Contains(flags, flag) })
	return s
}

// Withheld returns the command line's flags that a unit which the command does not name must not get. Those are the
// pairs that name a state, if they would give it a named unit's state, or replace a name of its own that no
// named unit has too. own is the setup's answer, and named gives those of the named units.
func (s Setup) Withheld(own Answer, named func() []Answer) args.Flags {
	naming := s.namingFlags(own.Config.Kind)
	if len(naming) == 0 {
		return nil
	}
	collides, isAlike := false, own.ownName == ""
	for _, other := range named() {
		collides = collides || Compare(own.Location, other.Location) >= Likely
		isAlike = isAlike || other.ownName == own.ownName
	}
	if isAlike && !collides {
		return nil
	}
	return naming
}
