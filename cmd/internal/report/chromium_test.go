//go:build browser

package report

import (
	"bufio"
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stackrun/stackrun/cmd/internal/assert"
	"github.com/stackrun/stackrun/runner"
)

var screenshots = flag.String("screenshots", "", "keep a picture of each page, as its test leaves it, in this folder")

// A browser is one Chromium for all tests, driven through its DevTools pipe.
type browser struct {
	cmd      *exec.Cmd
	profile  string
	commands *os.File
	replies  *os.File
	reader   *bufio.Reader
	lastID   int
}

var started *browser

var sharedBrowser = sync.OnceValues(func() (*browser, error) {
	profile, err := os.MkdirTemp("", "chromium")
	if err != nil {
		return nil, err
	}
	flags := []string{"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--remote-debugging-pipe", "--user-data-dir=" + profile}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox") // Chromium refuses to start as root without it
	}
	in, commands, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer in.Close()
	replies, out, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer out.Close()
	cmd := exec.Command("chromium", flags...)
	cmd.ExtraFiles = []*os.File{in, out}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	started = &browser{cmd: cmd, profile: profile, commands: commands, replies: replies, reader: bufio.NewReader(replies)}
	return started, nil
})

func TestMain(m *testing.M) {
	m.Run()
	if started != nil {
		started.commands.Close() // which ends Chromium
		_ = started.cmd.Wait()
		_ = os.RemoveAll(started.profile)
	}
}

type object = map[string]any

// A tab shows one page.
type tab struct {
	*browser
	t       *testing.T
	session string
}

type message struct {
	ID     int
	Method string
	Params json.RawMessage
	Result object
	Error  any
}

// receive reads until a message is wanted. An error in the page fails the test.
func (p *tab) receive(wanted func(message) bool) message {
	p.t.Helper()
	assert.OK(p.t, p.replies.SetReadDeadline(time.Now().Add(2*time.Minute)))
	for {
		raw, err := p.reader.ReadBytes(0)
		assert.OK(p.t, err)
		var m message
		assert.OK(p.t, json.Unmarshal(raw[:len(raw)-1], &m))
		if m.Method == "Runtime.exceptionThrown" {
			p.t.Errorf("the page's script failed: %s", m.Params)
		}
		if wanted(m) {
			return m
		}
	}
}

func (p *tab) send(method string, params object) {
	p.t.Helper()
	p.lastID++
	command := object{"id": p.lastID, "method": method, "params": params}
	if p.session != "" {
		command["sessionId"] = p.session
	}
	raw, err := json.Marshal(command)
	assert.OK(p.t, err)
	_, err = p.commands.Write(append(raw, 0))
	assert.OK(p.t, err)
}

func (p *tab) call(method string, params object) object {
	p.t.Helper()
	p.send(method, params)
	reply := p.receive(func(m message) bool { return m.ID == p.lastID })
	if reply.Error != nil {
		p.t.Fatalf("%s: %v", method, reply.Error)
	}
	return reply.Result
}

// A screen is the reader's window, and what follows the page's name in its address.
type screen struct {
	width, height int
	dark          bool
	address       string
}

var laptop, phone = screen{width: 1280, height: 800}, screen{width: 390, height: 760}

// openReport shows the page of a report, or of g alone if r is nil.
func openReport(t *testing.T, r *runner.Report, g *Graph, s screen) *tab {
	t.Helper()
	var page strings.Builder
	assert.OK(t, writePage(&page, g, r))
	file := filepath.Join(t.TempDir(), "page.html")
	assert.OK(t, os.WriteFile(file, []byte(page.String()), 0o644))

	b, err := sharedBrowser()
	assert.OK(t, err)
	p := &tab{browser: b, t: t}
	target := p.call("Target.createTarget", object{"url": "about:blank"})["targetId"]
	p.session = fmt.Sprint(p.call("Target.attachToTarget", object{"targetId": target, "flatten": true})["sessionId"])
	t.Cleanup(func() {
		p.keepScreenshot()
		p.session = ""
		p.call("Target.closeTarget", object{"targetId": target})
	})
	scheme := map[bool]string{false: "light", true: "dark"}[s.dark]
	p.call("Emulation.setDeviceMetricsOverride", object{"width": s.width, "height": s.height, "deviceScaleFactor": 1, "mobile": s.width < 500})
	p.call("Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": scheme}}})
	p.call("Runtime.enable", object{})
	p.call("Page.enable", object{})
	p.send("Page.navigate", object{"url": "file://" + file + s.address})
	p.receive(func(m message) bool { return m.Method == "Page.loadEventFired" })
	return p
}

func (p *tab) keepScreenshot() {
	if *screenshots == "" {
		return
	}
	png, err := base64.StdEncoding.DecodeString(fmt.Sprint(p.call("Page.captureScreenshot", object{})["data"]))
	assert.OK(p.t, err)
	assert.OK(p.t, os.WriteFile(filepath.Join(*screenshots, strings.ReplaceAll(p.t.Name(), "/", "-")+".png"), png, 0o644))
}

// helpers are for the scripts that inspect a page, beside the page's own one and all.
const helpers = `
const click = (element) => element.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true }));
const node = (path) => units[paths.indexOf(path)].element;
const texts = (selector) => all(selector).filter((e) => e.checkVisibility()).map((e) => e.innerText.replace(/\s+/g, " ").trim());
const named = (selector) => all(selector).map((element) => paths[element.dataset.unit]).sort();
const rect = (element) => element.getBoundingClientRect();
const inside = (a, b) => a.left >= b.left && a.right <= b.right && a.top >= b.top && a.bottom <= b.bottom;
const faded = () => all(".node").filter((n) => getComputedStyle(n).opacity < 1).map((n) => paths[n.dataset.unit]).sort();
function channels(colour) {
  const pixel = new OffscreenCanvas(1, 1).getContext("2d");
  pixel.fillStyle = colour;
  pixel.fillRect(0, 0, 1, 1);
  return [...pixel.getImageData(0, 0, 1, 1).data];
}
function luminance(colour) {
  const [r, g, b] = channels(colour).map((c) => (c /= 255) < 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
  return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
}
function isRed(element) {
  const [r, g, b] = channels(getComputedStyle(element).color);
  return r > 2 * g && r > 2 * b;
}
`

// want runs the body of a function in the page, and compares its result with JSON.
func (p *tab) want(script, wantJSON string) {
	p.t.Helper()
	reply := p.call("Runtime.evaluate", object{"returnByValue": true, "awaitPromise": true,
		"expression": "new Promise(requestAnimationFrame).then(() => {" + helpers + script + "})"})
	if details := reply["exceptionDetails"]; details != nil {
		p.t.Fatal(details)
	}
	var want any
	assert.OK(p.t, json.Unmarshal([]byte(wantJSON), &want))
	result, _ := reply["result"].(object)
	assert.Equal(p.t, result["value"], want)
}

// find types into the search field.
func (p *tab) find(words string) {
	p.t.Helper()
	p.press("/")
	p.call("Input.insertText", object{"text": words})
}

func (p *tab) press(key string) {
	p.t.Helper()
	p.call("Input.dispatchKeyEvent", object{"type": "keyDown", "key": key})
}
