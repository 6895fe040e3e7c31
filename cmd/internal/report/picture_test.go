//go:build browser

package report

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stackrun/stackrun/cmd/internal/report/reporttest"
	"github.com/stackrun/stackrun/runner"
)

const (
	shared     = "infrastructure/shared-services/global/"
	production = "environments/production/eu-central-1/"
	staging    = "environments/staging/eu-central-1/"
)

// company is a plan of 30 units with long names and 90 edges. A dependency that
// starts with a slash is a shared unit.
func company() (*runner.Report, *Graph) {
	g := &Graph{Layers: []GraphLayer{{Name: "shared"}, {Name: "environments", After: []string{"shared"}}}}
	r := &runner.Report{Command: runner.Plan, Started: reporttest.Noon, Seconds: 30}
	add := func(folder, layer, table string) {
		for line := range strings.Lines(strings.TrimSpace(table)) {
			names := strings.Fields(line)
			unit := GraphUnit{Path: folder + names[0], Layer: layer}
			for _, name := range names[1:] {
				path := folder + name
				if rest, isShared := strings.CutPrefix(name, "/"); isShared {
					path = shared + rest
				}
				unit.Dependencies = append(unit.Dependencies, GraphEdge{Path: path, Outputs: []string{"id"}})
			}
			g.Units = append(g.Units, unit)
			r.Units = append(r.Units, runner.Result{Path: unit.Path, Status: runner.Unchanged, Counted: true, Started: reporttest.Noon.Add(time.Duration(len(r.Units)) * time.Second), Seconds: 1})
		}
	}
	add(shared, "shared", `
		organization-accounts
		identity-and-access organization-accounts
		encryption-keys organization-accounts identity-and-access
		transit-gateway organization-accounts
		container-registry identity-and-access encryption-keys
		public-dns-zones organization-accounts identity-and-access`)
	for _, folder := range []string{production, staging} {
		add(folder, "environments", `
			network/vpc /transit-gateway /organization-accounts
			network/security-groups network/vpc
			network/certificates /public-dns-zones
			data/postgres-primary network/vpc network/security-groups /encryption-keys
			data/redis-sessions network/vpc network/security-groups
			data/event-queues /encryption-keys /identity-and-access
			compute/kubernetes-cluster network/vpc network/security-groups /identity-and-access /container-registry
			services/payments-api compute/kubernetes-cluster data/postgres-primary data/event-queues network/vpc /container-registry /encryption-keys
			services/customer-portal compute/kubernetes-cluster data/postgres-primary data/redis-sessions network/vpc /container-registry
			services/billing-worker compute/kubernetes-cluster data/event-queues data/postgres-primary /container-registry
			edge/load-balancer services/payments-api services/customer-portal network/certificates network/vpc network/security-groups /public-dns-zones
			edge/monitoring-alerts edge/load-balancer services/billing-worker data/postgres-primary compute/kubernetes-cluster /identity-and-access`)
	}
	r.Units[9] = runner.Result{Path: r.Units[9].Path, Status: runner.Planned, Counted: true, Add: 1, Destroy: 1, Changes: reporttest.Changes("replace aws_db_instance.main"), Diff: strings.Repeat(reporttest.CreatePlan, 20)}
	r.Units[13].Status, r.Units[14].Status = runner.Deferred, runner.Deferred
	return r, g
}

// estate is a run of 200 units: a shared chain of five, and 39 teams after it.
func estate() (*runner.Report, *Graph) {
	r := &runner.Report{Command: runner.Apply, Started: reporttest.Noon, Seconds: 10}
	g := &Graph{Layers: []GraphLayer{{Name: "stacks"}, {Name: "environments", After: []string{"stacks"}}}}
	names := []string{"network", "cluster", "database", "api", "web"}
	for i := range 200 {
		unit := GraphUnit{Path: "stacks/" + names[i%5], Layer: "stacks", Wave: i}
		if i >= 5 {
			unit = GraphUnit{Path: fmt.Sprintf("env/team-%02d/%s", i/5, names[i%5]), Layer: "environments", Wave: 5 + i%5}
			unit.Dependencies = []GraphEdge{{Path: "stacks/network", Outputs: []string{"vpc_id"}}}
		}
		if i%5 > 0 {
			unit.Dependencies = append(unit.Dependencies, GraphEdge{Path: g.Units[i-1].Path, Outputs: []string{names[i%5-1] + "_id"}})
		}
		g.Units = append(g.Units, unit)
		status := []runner.Status{runner.Unchanged, runner.Applied, runner.Deferred, runner.Failed, runner.Blocked, runner.Planned}[i%6]
		r.Units = append(r.Units, runner.Result{Path: unit.Path, Status: status, Diff: reporttest.CreatePlan, Started: reporttest.Noon.Add(time.Duration(unit.Wave) * time.Second), Seconds: 1})
		if i < 10 {
			r.CriticalPath = append(r.CriticalPath, unit.Path)
		}
	}
	return r, g
}

// faults counts what would make a picture hard to read.
const faults = `
const boxes = all(".node").map(rect), shown = all(".arrow.shown");
const overlap = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
const points = (arrow) => Array.from({ length: 40 }, (_, i) => arrow.getPointAtLength(arrow.getTotalLength() * (i + 1) / 41))
  .map((p) => p.matrixTransform(arrow.getScreenCTM()));
const lines = shown.map(points), tips = shown.map((arrow) => arrow.getPointAtLength(1e6));
const contrasts = all(".node").map((n) => luminance(getComputedStyle(n).color) / luminance(getComputedStyle(n).backgroundColor));
const faults = Object.entries({
  overlapping: boxes.filter((a) => boxes.some((b) => overlap(a, b))).length,
  offTheSide: boxes.filter((box) => box.left < 0 || box.right > rect(canvas).right).length,
  tiny: parseFloat(getComputedStyle(scene).fontSize) * scale < 11,
  faint: contrasts.filter((ratio) => Math.max(ratio, 1 / ratio) < 7).length,
  behindAUnit: lines.filter((line) => line.some(({ x, y }) => boxes.some((b) => x > b.left && x < b.right && y > b.top + 1 && y < b.bottom - 1))).length,
  sharedTips: tips.filter((a) => tips.some((b) => a !== b && Math.hypot(a.x - b.x, a.y - b.y) < 4)).length,
  loads: performance.getEntriesByType("resource").length + all("[src], link").length,
}).filter(([, count]) => count).map(String);
`

func TestThirtyUnitsFitALaptop(t *testing.T) {
	r, g := company()
	flat := &Graph{}
	for _, unit := range g.Units {
		flatten := strings.NewReplacer("/", "-").Replace
		unit = GraphUnit{Path: flatten(unit.Path), Dependencies: slices.Clone(unit.Dependencies)}
		for i, edge := range unit.Dependencies {
			unit.Dependencies[i].Path = flatten(edge.Path)
		}
		flat.Units = append(flat.Units, unit)
	}
	for name, open := range map[string]func(*testing.T) *tab{
		"in folders": func(t *testing.T) *tab { return openReport(t, r, g, laptop) },
		"flat":       func(t *testing.T) *tab { return openReport(t, nil, flat, laptop) },
	} {
		t.Run(name, func(t *testing.T) {
			open(t).want(faults+`
				const span = (low, high) => Math.max(...boxes.map((b) => b[high])) - Math.min(...boxes.map((b) => b[low]));
				return {
					faults, edges: arrows.length, drawn: shown.length, inView: boxes.filter((box) => inside(box, rect(canvas))).length,
					fills: span("left", "right") > 0.75 * canvas.clientWidth && span("top", "bottom") > 0.75 * canvas.clientHeight,
					distinct: new Set(units.map((unit) => unit.box.title?.innerText + unit.element.innerText)).size,
				};`, `{"faults": [], "edges": 90, "drawn": 51, "inView": 30, "fills": true, "distinct": 30}`)
		})
	}
}

// Unlike company, these trees have no order that their folders would show.
func TestTangledTreesFitALaptop(t *testing.T) {
	folders := []string{"platform/networking/", "platform/data-stores/", "workloads/production/", "workloads/staging/"}
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			g := &Graph{}
			for i := range 30 {
				folder := folders[i/8]
				if seed%2 == 1 {
					folder = folders[random.IntN(len(folders))]
				}
				unit := GraphUnit{Path: fmt.Sprintf("live/%s%s-%d", folder, []string{"identity-provider", "search-cluster", "queue"}[i%3], i)}
				for _, producer := range random.Perm(i)[:min(i, 3+i%4/3)] {
					unit.Dependencies = append(unit.Dependencies, GraphEdge{Path: g.Units[producer].Path})
				}
				g.Units = append(g.Units, unit)
			}
			openReport(t, nil, g, laptop).want(faults+`return [faults, boxes.filter((box) => inside(box, rect(canvas))).length];`, `[[], 30]`)
		})
	}
}

func TestTwoHundredUnitsAreReadableInLightAndDark(t *testing.T) {
	r, g := estate()
	for _, dark := range []bool{false, true} {
		t.Run(fmt.Sprint("dark=", dark), func(t *testing.T) {
			openReport(t, r, g, screen{width: 1280, height: 800, dark: dark}).want(
				faults+`return [faults, boxes.length, luminance(getComputedStyle(document.body).backgroundColor) < 0.5];`, fmt.Sprintf(`[[], 200, %v]`, dark))
		})
	}
}

func TestAChosenUnitShowsAllThatItAffects(t *testing.T) {
	r, g := company()
	s := laptop
	s.address = "#" + production + "data/postgres-primary"
	openReport(t, r, g, s).want(faults+`
		const name = (path) => path.split("/").at(-1);
		return {
			faults, count: texts("#chosen .relation summary"), marked: named(".node.downstream").map(name), listed: named("#chosen [data-relation=downstream] a").length,
			direct: all(".arrow.direct.shown").length, fadedShared: faded().filter((path) => path.startsWith("infra")), fadedStaging: faded().filter((path) => path.includes("staging")).length,
		};`, `{
		"faults": [], "count": ["Affects 5 units on this page"], "marked": ["load-balancer", "monitoring-alerts", "billing-worker", "customer-portal", "payments-api"], "listed": 5,
		"direct": 7, "fadedShared": [], "fadedStaging": 12}`)
}

func TestAFailedUnitShowsAllThatItBlocked(t *testing.T) {
	r, g := company()
	r.Units[5].Status = runner.Failed
	for i := 6; i < 30; i++ {
		r.Units[i] = runner.Result{Path: r.Units[i].Path, Status: runner.Blocked}
	}
	openReport(t, r, g, laptop).want(`
		click(node(paths[5]));
		return [texts("#chosen .relation summary"), faded().filter((path) => path.startsWith("env"))];`,
		`[["Has blocked 24 units", "Affects 6 units on this page"], []]`)
}

func TestFindingUnits(t *testing.T) {
	g := &Graph{Units: []GraphUnit{{Path: "env/app-gateway"}, {Path: "old/env/app"}, {Path: "env/app"}, {Path: "net"}, {Path: "dns"}}}
	p := openReport(t, nil, g, screen{width: 1280, height: 800, address: "#net"})
	p.find("env/app")
	p.want(`return [texts("#matches a"), texts("#found"), faded()];`, `[["env/app", "old/env/app", "env/app-gateway"], ["3 of 5"], ["dns"]]`)
	p.press("ArrowDown")
	p.want(`return document.activeElement.innerText;`, `"env/app"`)
	p.press("ArrowUp")
	p.press("Enter")
	p.want(`return [location.hash, texts("#chosen h2"), texts("#matches")];`, `["#env/app", ["env/app"], []]`)
}

func TestFindingAPathAsAShellCompletesIt(t *testing.T) {
	p := openReport(t, nil, &Graph{Units: []GraphUnit{{Path: "env/app-gateway"}, {Path: "env/app/db"}, {Path: "env/app"}}}, laptop)
	p.find("./env/app/")
	p.want(`return texts("#matches a");`, `["env/app", "env/app/db"]`)
}

func TestAUnitThatAllDependOnDoesNotLookUnconnected(t *testing.T) {
	g := &Graph{Units: []GraphUnit{{Path: "shared/account"}}}
	for i := range 240 {
		g.Units = append(g.Units, GraphUnit{Path: fmt.Sprintf("env/team-%02d/service-%d", i/4, i%4), Wave: 1, Dependencies: []GraphEdge{{Path: "shared/account"}}})
	}
	openReport(t, nil, g, laptop).want(`
		const hub = node("shared/account"), atFirst = getComputedStyle(hub, "::before").content;
		click(hub);
		return [layout.crowded, atFirst, all(".arrow.shown").length, hub.dataset.undrawn];`, `[true, "\"↓240\"", 40, "200"]`)
}

func TestStatusesFilterAndTheTimelineHasTheCriticalPath(t *testing.T) {
	r, g := estate()
	p := openReport(t, r, g, laptop)
	p.find("team-03")
	p.want(`click(one("#statuses [data-status=failed]")); return named(".node.matched");`, `["env/team-03/network"]`)
	p.want(`click(one("[data-view=timeline]")); return [one("#timeline").hidden, all(".bar.critical").length];`, `[false, 10]`)
}

func TestZoomKeepsTheChosenUnitInView(t *testing.T) {
	r, g := company()
	openReport(t, r, g, laptop).want(`
		click(node(paths.at(-1)));
		const inView = [1.25, 1.25, 1.25, 1.25, 0.8, "fit"].map((step) => {
			click(one('[data-zoom="' + step + '"]'));
			return inside(rect(one(".node.chosen")), rect(canvas));
		});
		return inView.every(Boolean) && all(".node").every((n) => inside(rect(n), rect(canvas)));`, `true`)
}

func TestALinkToADiffFillsAPhone(t *testing.T) {
	r, g := company()
	s := phone
	s.address = "#diff:" + production + "data/postgres-primary"
	openReport(t, r, g, s).want(`
		const diff = rect(one(".change-row.chosen[open] .diff"));
		return [Math.min(diff.bottom, innerHeight) - diff.top > 0.6 * innerHeight, diff.width > 0.9 * innerWidth, document.documentElement.scrollWidth];`, `[true, true, 390]`)
}

func TestThePictureFitsAPhonesWidth(t *testing.T) {
	r, g := company()
	openReport(t, r, g, phone).want(faults+`return [faults, document.documentElement.scrollWidth];`, `[[], 390]`)
}
