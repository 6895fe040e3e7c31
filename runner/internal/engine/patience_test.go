package engine

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestOnlyWhatLosesNothingIsKilled(t *testing.T) {
	for line, killed := range map[string]bool{
		"state pull": true, "workspace list": true, "init -upgrade": true, "plan -lock=false": true,
		"state push": false, "init -migrate-state": false, "init -force-copy": false, "plan": false,
		"plan -lock=false -lock=true": false, "apply -lock=false": false, "force-unlock id": false,
	} {
		if got := patienceFor(strings.Fields(line)...) > 0; got != killed {
			t.Errorf("%s: got %v", line, got)
		}
	}
}

func TestAStalledBackendIsNotWaitedForOnceInterrupted(t *testing.T) {
	defer func(usual time.Duration) { patience = usual }(patience)
	patience = 100 * time.Millisecond
	var interrupt atomic.Pointer[context.CancelFunc]
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if cancel := interrupt.Swap(nil); cancel != nil {
			(*cancel)()
			select {
			case <-r.Context().Done():
			case <-time.After(time.Minute):
				t.Error("the engine was waited for")
			}
		}
		w.WriteHeader(http.StatusNotFound)
	}))
	defer server.Close()
	inModule(t, fmt.Sprintf("terraform {\nbackend \"http\" { address = %q }\n}\n", server.URL), func(t *testing.T, s Session) {
		for name, command := range map[string]func(context.Context) error{
			"init":       func(ctx context.Context) error { return s.Init(ctx, nil) },
			"state list": func(ctx context.Context) error { return s.Run(ctx, []string{"state", "list"}, nil) },
			"state pull": func(ctx context.Context) error { _, err := s.PullState(ctx, nil); return err },
			"plan": func(ctx context.Context) error {
				_, err := s.Plan(ctx, filepath.Join(s.Private, "plan"), []string{"-lock=false"})
				return err
			},
		} {
			ctx, cancel := context.WithCancel(t.Context())
			interrupt.Store(&cancel)
			if err := command(ctx); !errors.Is(err, context.Canceled) {
				t.Errorf("%s: got %v", name, err)
			}
		}
	})
}
