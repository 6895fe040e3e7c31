package engine

import "context"

// A Driver is all that stackrun asks of an engine in one working directory.
// [Session] is the real one.
type Driver interface {
	Init(ctx context.Context, flags []string) error
	GetModules(ctx context.Context, flags []string) error
	Plan(ctx context.Context, file string, flags []string) (*Plan, error)
	Show(ctx context.Context, file string, flags []string) (*Details, error)
	Apply(ctx context.Context, file string, flags []string) (Applied, error)
	PullState(ctx context.Context, flags []string) (*State, error)
	ForceUnlock(ctx context.Context, id string, flags []string) error
	Run(ctx context.Context, args []string, stdio *Stdio) error
}
