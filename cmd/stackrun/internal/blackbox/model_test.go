package blackbox

// The model test plays seeded histories of renames, splits, merges, new addresses, reverts, deletions and reused paths.
// They are applied in whole or in part, killed, and applied from old checkouts. After every command the states are held to a ledger.

import (
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	modelFirst     = flag.Uint64("model.seed", 1, "the seed of the first history of moves")
	modelHistories = flag.Uint64("model.histories", 6, "how many histories of moves are played")
	modelChanges   = flag.Int("model.changes", 3, "how many changes a history has")
	modelProgram   = flag.String("model.program", "stackrun", "the program that plays them")
	modelWhole     = flag.Bool("model.whole", false, "leave out splits and merges")
)

// A story is one history, and its ledger.
type story struct {
	estate
	random *rand.Rand
	log    []string
	names  int
	// units has the objects for which the latest commit has code, by unit.
	units map[string][]string
	// ids has that of each object which was ever made, and homes the units that it has been in.
	ids   map[string]string
	homes map[string][]string
	// addresses has where each object is in its unit.
	addresses map[string]string
	// stale has the commits that may still be applied. After a deletion an older one would rightly make the object again.
	stale []commit
	// removals has the commits since which units have yet to be destroyed, and vacated the paths that units have moved from.
	removals, vacated []string
	// settled says that the latest commit is applied, and readdressed that an entry has had two addresses.
	settled, readdressed bool
}

type commit struct {
	id      string
	objects []string
}

func TestModelOfMoves(t *testing.T) {
	for seed := *modelFirst; seed < *modelFirst+*modelHistories; seed++ {
		backend, engine := []string{"local", "http", "s3"}[seed%3], "tofu"
		if seed%5 == 0 {
			engine = "terraform"
		}
		t.Run(fmt.Sprintf("%d-%s-%s", seed, backend, engine), func(t *testing.T) {
			t.Parallel()
			s := &story{estate: newEstate(t, engine, backend), random: rand.New(rand.NewPCG(seed, 23)), units: map[string][]string{}, ids: map[string]string{}, homes: map[string][]string{}, addresses: map[string]string{}}
			s.addUnit(s.newName("u"), 2)
			s.commit()
			if seed%4 != 0 { // the others begin in a new account
				s.settle()
			}
			for range *modelChanges {
				s.change()
				s.applySomehow()
			}
			s.settle()
		})
	}
}

func (s *story) fail(format string, args ...any) {
	s.Helper()
	s.Fatalf("%s\n\n%s\n%s", fmt.Sprintf(format, args...), s.read(filepath.Join(s.dir, "stackrun.hcl")), strings.Join(s.log, "\n"))
}

// try runs a command in a checkout, and then checks the ledger. An object may be in two states until the next good run.
func (s *story) try(in estate, variables, line string) bool {
	s.Helper()
	out, ended := in.killable(fmt.Sprintf("GOGC=400 %s exec %s %s", variables, *modelProgram, line))
	s.log = append(s.log, fmt.Sprintf("$ %s stackrun %s\n%s%v", variables, line, out, ended))
	held := s.held()
	for _, object := range s.objects() {
		if s.ids[object] != "" && held[object] == 0 {
			s.fail("%s was destroyed, though it has code", object)
		}
	}
	return ended.Success()
}

func (s *story) must(line string) {
	s.Helper()
	if !s.try(s.estate, "", line) {
		s.fail("stackrun %s failed", line)
	}
}

// held counts the states that have each object, and fails if one was made twice.
func (s *story) held() map[string]int {
	s.Helper()
	counts := map[string]int{}
	for _, text := range s.states() {
		var state struct {
			Resources []struct {
				Mode      string
				Instances []struct {
					Attributes struct {
						ID    string
						Input struct{ Value string }
					}
				}
			}
		}
		s.check(json.Unmarshal([]byte(text), &state))
		for _, r := range state.Resources {
			if r.Mode != "managed" || len(r.Instances) == 0 { // an interrupted engine may leave a block without an object
				continue
			}
			id, object := r.Instances[0].Attributes.ID, r.Instances[0].Attributes.Input.Value
			if s.ids[object] == "" {
				s.ids[object] = id
			} else if s.ids[object] != id {
				s.fail("%s was made twice", object)
			}
			counts[object]++
		}
	}
	return counts
}

// states reads them all, without an engine.
func (e estate) states() (texts []string) {
	e.served.Range(func(_, text any) bool { texts = append(texts, text.(string)); return true })
	e.check(filepath.WalkDir(e.stateDir, func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".tfstate") {
			texts = append(texts, e.read(path))
		}
		return err
	}))
	if e.backend == "s3" {
		for _, key := range e.keys() {
			if strings.HasSuffix(key, "/state") {
				text, err := box.S3.Do(http.MethodGet, e.bucket+"/"+key, "")
				e.check(err)
				texts = append(texts, text)
			}
		}
	}
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" })
}

func (s *story) objects() []string {
	return slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(s.units))...)))
}

// settle is a good run, in the order of a pipeline. It leaves each object with code in one state, and no other in any.
func (s *story) settle() {
	s.Helper()
	if s.settled {
		return
	}
	if !s.try(s.estate, "", "apply --all --auto-approve") {
		s.dropOutdatedCopy()
		s.must("apply --all --auto-approve")
	}
	for _, base := range slices.Backward(s.removals) {
		s.must("destroy --removed --auto-approve --changed-since " + base)
	}
	want := map[string]int{}
	for _, object := range s.objects() {
		want[object] = 1
	}
	if held := s.held(); !maps.Equal(held, want) {
		s.fail("after a good run the states have %v, want %v", held, want)
	}
	s.settled, s.removals = true, nil
}

// outdatedCopy is the one refusal that a good run may meet: a kill has left a copy of a whole state, and an old checkout has changed the original since.
var outdatedCopy = regexp.MustCompile(`(?s)KILL_AFTER.*STALE[^$]*carried.*cannot be carried over[^$]*run (\S+) -- state list[^$]*$`)

// dropOutdatedCopy follows its advice.
func (s *story) dropOutdatedCopy() {
	s.Helper()
	match := outdatedCopy.FindStringSubmatch(strings.Join(s.log, "\n"))
	if match == nil {
		s.fail("a good run failed")
	}
	s.shell(fmt.Sprintf("%[1]s run %[2]s -- state list | while read -r a; do %[1]s run %[2]s -- state rm \"$a\" </dev/null; done", *modelProgram, match[1]))
}

// applySomehow follows a change.
func (s *story) applySomehow() {
	isFirst := len(s.ids) == 0
	switch how := s.random.IntN(5); {
	case how == 1 || isFirst:
		s.try(s.estate, "", "apply --auto-approve "+s.anyUnit())
	case how == 0:
		s.settle()
	case how < 4:
		s.try(s.estate, fmt.Sprint("KILL_AFTER=", 1+s.random.IntN(3)), "apply --all --auto-approve")
	}
	if len(s.stale) > 1 && (s.random.IntN(2) == 0 || isFirst) {
		old, clone := pick(s, s.stale[:len(s.stale)-1]), *s.project
		clone.dir = s.TempDir()
		s.shell(fmt.Sprintf("git clone -q . %[1]s; git -C %[1]s checkout -q %s", clone.dir, old.id))
		in := s.estate
		in.project = &clone
		s.try(in, fmt.Sprintf("STALE=%.7s", old.id), "apply --all --auto-approve")
	}
}

func pick[T any](s *story, items []T) T { return items[s.random.IntN(len(items))] }

func (s *story) anyUnit() string { return pick(s, slices.Sorted(maps.Keys(s.units))) }

func (s *story) newName(prefix string) string {
	s.names++
	return fmt.Sprint(prefix, s.names)
}

func (s *story) head() string {
	id, err := s.script("git rev-parse HEAD").Output()
	s.check(err)
	return strings.TrimSpace(string(id))
}

// record commits the files, and takes away the caches that a unit has left behind.
func (s *story) record() {
	s.shell("git add -A; git -c user.name=test -c user.email=test@invalid commit -q --allow-empty -m change")
	for _, path := range s.vacated {
		if _, err := os.Stat(filepath.Join(s.dir, path, "terragrunt.hcl")); err != nil {
			s.check(os.RemoveAll(filepath.Join(s.dir, path)))
		}
	}
	s.settled = false
	s.log = append(s.log, fmt.Sprintf("# commit %.7s: %v", s.head(), s.units))
}

// commit is record for files that are right.
func (s *story) commit() {
	s.record()
	s.stale = append(s.stale, commit{s.head(), s.objects()})
}
