package source

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// Credentials returns the variables that give a unit its identity. It is
// called only if something has to be downloaded.
type Credentials func(context.Context) (map[string]string, error)

// An environment holds variables that stand before those of the process.
type environment map[string]string

func (e environment) get(name string) string {
	if value, ok := e[name]; ok {
		return value
	}
	return os.Getenv(name)
}

// list is the whole environment, for a program.
func (e environment) list() []string {
	list := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		_, replaced := e[name]
		return replaced
	})
	for _, name := range slices.Sorted(maps.Keys(e)) {
		list = append(list, name+"="+e[name])
	}
	return list
}

// getAs downloads with the credentials. If those cannot be had, as when an earlier unit has yet
// to make the role, most sources can do without. S3 is not asked under another identity.
func (f *Fetcher) getAs(ctx context.Context, remote string, credentials Credentials) (string, error) {
	a, err := parse(remote)
	if err != nil || credentials == nil || a.kind == "file" {
		return f.get(ctx, remote, nil, 0)
	}
	env, refusal := credentials(ctx)
	if refusal != nil && a.kind == "s3" {
		return "", fmt.Errorf("source %s: %w", a, refusal)
	}
	dir, err := f.get(ctx, remote, env, 0)
	if err != nil {
		return "", errors.Join(err, refusal)
	}
	return dir, nil
}
