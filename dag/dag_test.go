package dag_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stackrun/stackrun/dag"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

// A model is a random acyclic graph with its transitive closure.
type model struct {
	tasks     []string
	edges     [][2]string
	ancestors map[string]map[string]bool
}

func drawModel(t *rapid.T) model {
	m := model{ancestors: map[string]map[string]bool{}}
	names := rapid.Permutation([]string{"a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"}).Draw(t, "names")
	for i, name := range names {
		if rapid.IntRange(0, 3).Draw(t, "gate") > 0 {
			m.tasks = append(m.tasks, name)
		}
		m.ancestors[name] = map[string]bool{}
		for _, earlier := range names[:i] {
			if rapid.IntRange(0, 4).Draw(t, "edge") == 4 {
				m.edges = append(m.edges, [2]string{name, earlier})
				m.ancestors[name][earlier] = true
				for ancestor := range m.ancestors[earlier] {
					m.ancestors[name][ancestor] = true
				}
			}
		}
	}
	return m
}

func build(tasks []string, edges ...[2]string) *dag.Graph {
	g := &dag.Graph{}
	for _, name := range tasks {
		g.Add(name)
	}
	for _, edge := range edges {
		g.Wait(edge[0], edge[1])
	}
	return g
}

func TestWavesAreEarliestAndIndependentOfBuildOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := drawModel(t)
		waves, err := build(m.tasks, m.edges...).Waves()
		if err != nil {
			t.Fatal(err)
		}
		shuffled, _ := build(rapid.Permutation(m.tasks).Draw(t, "tasks"), rapid.Permutation(m.edges).Draw(t, "edges")...).Waves()
		if !reflect.DeepEqual(waves, shuffled) {
			t.Fatalf("%v, but %v when built in another order", waves, shuffled)
		}
		waveOf := map[string]int{}
		for i, wave := range waves {
			for _, name := range wave {
				waveOf[name] = i + 1
			}
		}
		for _, name := range m.tasks {
			latest := 0
			for ancestor := range m.ancestors[name] {
				latest = max(latest, waveOf[ancestor])
			}
			if waveOf[name] != latest+1 {
				t.Fatalf("%s is in wave %d, its latest ancestor in %d", name, waveOf[name], latest)
			}
		}
	})
}

func TestRunKeepsOrderLimitAndBlame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := drawModel(t)
		jobs := rapid.IntRange(1, 4).Draw(t, "jobs")
		fails := map[string]bool{}
		for _, name := range m.tasks {
			fails[name] = rapid.IntRange(0, 5).Draw(t, "fails") == 5
		}
		var mu sync.Mutex
		running := 0
		ended, blamed := map[string]int{}, map[string]string{}
		schedule := dag.Schedule{
			Jobs: jobs,
			Do: func(_ context.Context, name string) error {
				mu.Lock()
				if running++; running > jobs {
					t.Errorf("%d tasks at once", running)
				}
				for ancestor := range m.ancestors[name] {
					if slices.Contains(m.tasks, ancestor) && (ended[ancestor] == 0 || fails[ancestor]) {
						t.Errorf("%s started without %s", name, ancestor)
					}
				}
				mu.Unlock()
				runtime.Gosched()
				mu.Lock()
				defer mu.Unlock()
				running--
				ended[name]++
				if fails[name] {
					return errors.New("failed")
				}
				return nil
			},
			Blocked: func(name, cause string) { blamed[name] += cause },
		}
		if rapid.Bool().Draw(t, "ahead") {
			schedule.Ahead = func(context.Context, string) { runtime.Gosched() }
		}
		if err := build(m.tasks, m.edges...).Run(context.Background(), schedule); err != nil {
			t.Fatal(err)
		}
		for _, name := range m.tasks {
			cause, blocked := blamed[name]
			if blocked && (ended[name] > 0 || !fails[cause] || ended[cause] == 0 || !m.ancestors[name][cause]) {
				t.Fatalf("%s was blocked by %q", name, cause)
			}
			if !blocked && ended[name] != 1 {
				t.Fatalf("%s ran %d times", name, ended[name])
			}
		}
	})
}

func TestCycleIsToldAsItsShortestPath(t *testing.T) {
	for want, edges := range map[string][][2]string{
		"cycle: a -> a":           {{"a", "a"}},
		"cycle: b -> c -> b":      {{"a", "b"}, {"c", "b"}, {"b", "c"}},
		"cycle: a -> c -> a":      {{"a", "b"}, {"b", "c"}, {"c", "a"}, {"a", "c"}},
		"cycle: c -> 0 gate -> c": {{"0 gate", "c"}, {"c", "0 gate"}},
	} {
		_, err := build([]string{"c", "b", "a"}, edges...).Waves()
		var cycle *dag.CycleError
		if !errors.As(err, &cycle) || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// timeline runs g on a virtual clock, each task taking its cost in seconds.
func timeline(t *testing.T, g *dag.Graph, s dag.Schedule, cost map[string]float64) (starts map[string]float64) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		begin := time.Now()
		starts = map[string]float64{}
		s.Cost = func(name string) float64 { return cost[name] }
		s.Do = func(_ context.Context, name string) error {
			mu.Lock()
			starts[name] = time.Since(begin).Seconds()
			mu.Unlock()
			time.Sleep(time.Duration(cost[name] * float64(time.Second)))
			if name == "bad" {
				return errors.New("failed")
			}
			return nil
		}
		if err := g.Run(t.Context(), s); err != nil {
			t.Fatal(err)
		}
	})
	return starts
}

func TestScheduling(t *testing.T) {
	for name, test := range map[string]struct {
		schedule   dag.Schedule
		edges      [][2]string
		cost, want map[string]float64
	}{
		"longest remaining path first": {
			edges: [][2]string{{"tail", "z"}},
			cost:  map[string]float64{"a": 3, "z": 1, "tail": 5},
			want:  map[string]float64{"z": 0, "tail": 1, "a": 6},
		},
		"no waiting for strangers": {
			schedule: dag.Schedule{Jobs: 2},
			edges:    [][2]string{{"second", "first"}},
			cost:     map[string]float64{"slow": 9, "first": 1, "second": 1},
			want:     map[string]float64{"slow": 0, "first": 0, "second": 1},
		},
		"fail fast starts nothing new": {
			schedule: dag.Schedule{FailFast: true},
			cost:     map[string]float64{"bad": 2, "other": 1},
			want:     map[string]float64{"bad": 0},
		},
		"without room, one at a time": {
			schedule: dag.Schedule{Jobs: 9, Room: func(int) bool { return false }},
			cost:     map[string]float64{"a": 2, "b": 1},
			want:     map[string]float64{"a": 0, "b": 2},
		},
		"room that appears is used": {
			schedule: dag.Schedule{Jobs: 9, Room: func(int) bool { return time.Now().Second() >= 3 }},
			cost:     map[string]float64{"a": 9, "b": 1},
			want:     map[string]float64{"a": 0, "b": 3},
		},
		"work ahead gives way to a ready task": {
			schedule: dag.Schedule{Jobs: 2, Ahead: func(ctx context.Context, name string) {
				if name == "last" {
					<-ctx.Done()
				}
			}},
			edges: [][2]string{{"b", "a"}, {"c", "a"}, {"last", "b"}},
			cost:  map[string]float64{"a": 1, "b": 9, "c": 5, "last": 1},
			want:  map[string]float64{"a": 0, "b": 1, "c": 2, "last": 10},
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := build(nil, test.edges...)
			for task := range test.cost {
				g.Add(task)
			}
			if got := timeline(t, g, test.schedule, test.cost); !reflect.DeepEqual(got, test.want) {
				t.Errorf("started at %v, want %v", got, test.want)
			}
		})
	}
}

func TestCancelStartsNothingNew(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var events []string
	err := build([]string{"a", "b"}, [2]string{"b", "a"}).Run(ctx, dag.Schedule{
		Do:      func(_ context.Context, name string) error { events = append(events, "do "+name); cancel(); return nil },
		Blocked: func(name, cause string) { events = append(events, fmt.Sprintf("skip %s %q", name, cause)) },
	})
	if want := []string{"do a"}; err != nil || !slices.Equal(events, want) {
		t.Errorf("got %q, %v; want %q", events, err, want)
	}
}

func Example() {
	var g dag.Graph
	for _, task := range []string{"network", "dns", "dev", "prod"} {
		g.Add(task)
	}
	// "shared" is never added, so it is a gate.
	g.Wait("shared", "network")
	g.Wait("shared", "dns")
	g.Wait("dev", "shared")
	g.Wait("prod", "shared")

	fmt.Println(g.Waves())
	fmt.Println(g.Prerequisites("prod"))
	fmt.Println(g.Reverse().Waves())
	// Output:
	// [[dns network] [dev prod]] <nil>
	// [dns network]
	// [[dev prod] [dns network]] <nil>
}
