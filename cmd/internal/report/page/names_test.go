package page

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestNamesLoseOnlyWhatTheyShare(t *testing.T) {
	for paths, want := range map[string]string{
		"env/prod/app":                "env/prod/ app",
		"env/app env/app/job":         "env/ app app/job",
		"env/prod/app-a env/prod/app": "env/prod/ app-a app",
		"acme-platform-production-api acme-platform-staging-api":  "acme-platform- production-api staging-api",
		"live/production/eu-west-1/db live/staging/eu-west-1/dns": "live/ production/…/db staging/…/dns",
	} {
		shared, names := shorten(strings.Fields(paths))
		if got := shared + " " + strings.Join(names, " "); got != want {
			t.Errorf("%s: got %q, want %q", paths, got, want)
		}
	}
}

func TestLargeEnvironmentsKeepABoxEach(t *testing.T) {
	content := Content{Layers: []Layer{{}}}
	for i := range 3 * (maxBox + 1) {
		content.Units = append(content.Units, Unit{Path: fmt.Sprintf("env/e%d/u%d", i%3, i/3)})
	}
	var titles []string
	for _, b := range newDocument(content).Shelves[0].Boxes {
		titles = append(titles, b.Title)
	}
	if want := []string{"env/e0/", "env/e1/", "env/e2/"}; !slices.Equal(titles, want) {
		t.Errorf("got %q, want %q", titles, want)
	}
}

func TestEveryUnitIsInOneBoxUnderANameOfItsOwn(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		paths := rapid.SliceOfNDistinct(rapid.StringMatching(`((a|é|production)[/-]){0,4}(a|b|eu-central-1)`), 1, 40, rapid.ID).Draw(t, "paths")
		content := Content{Layers: []Layer{{}}}
		for _, path := range paths {
			content.Units = append(content.Units, Unit{Path: path, Edges: []Edge{{Path: rapid.SampledFrom(paths).Draw(t, "producer")}}})
		}
		var placed []string
		for _, s := range newDocument(content).Shelves {
			for _, b := range s.Boxes {
				labels := map[label]bool{}
				for _, n := range b.Nodes {
					if labels[n.Label] || n.Label.Tail == "" || !strings.HasPrefix(n.Path, b.Title) {
						t.Fatalf("%s is %v under %q", n.Path, n.Label, b.Title)
					}
					labels[n.Label] = true
					placed = append(placed, n.Path)
				}
			}
		}
		if slices.Sort(placed); !slices.Equal(placed, slices.Sorted(slices.Values(paths))) {
			t.Fatalf("placed %q", placed)
		}
	})
}
