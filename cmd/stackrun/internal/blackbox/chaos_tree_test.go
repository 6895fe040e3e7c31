package blackbox

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// chaosUnits gives each unit's producers.
var chaosUnits = map[string][]string{
	"stacks/net": nil,
	"stacks/dns": {"stacks/net"},
	"stacks/db":  {"stacks/net"},
	"env/app":    {"stacks/dns", "stacks/db"},
}

const resourcesPerUnit = 3

// provisionedModule is a chain of resources. Each logs its name, its id and the ids that it was made
// from. It also makes sure of descriptor 3, by which the test knows when no process is left.
func provisionedModule() string {
	text, from := "variable \"unit\" {}\nvariable \"from\" {}\n", "var.from"
	for i := range resourcesPerUnit {
		text += fmt.Sprintf(`
resource "terraform_data" "r%d" {
  input = %s
  provisioner "local-exec" {
    command = "test -p /dev/fd/3 && echo ${var.unit}.r%[1]d ${self.id} ${self.input} >>\"$EVENTS\" && sleep 0.1"
  }
}`, i, from)
		from = fmt.Sprintf("terraform_data.r%d.id", i)
	}
	return text + "\noutput \"id\" { value = " + from + " }\n"
}

// providerModule is such a chain of real providers' resources, for the provider proxy. Each is a file
// that is named by its id, and has what the others log. A call is in progress while a unit pauses.
func providerModule(dir string) string {
	text, from := `
variable "unit" {}
variable "from" {}
resource "time_sleep" "pause" { create_duration = "200ms" }`, "var.from"
	for i := range resourcesPerUnit {
		text += fmt.Sprintf(`
resource "local_file" "r%d" {
  filename = "%s/${uuid()}"
  content  = "${var.unit}.r%[1]d ${%[3]s}"
  lifecycle { ignore_changes = [filename] }
}`, i, dir, from)
		from = fmt.Sprintf("basename(local_file.r%d.filename)", i)
	}
	return text + "\noutput \"id\" { value = " + from + " }\n"
}

// A chaos is a tree whose resources leave a trace outside of any state.
type chaos struct {
	*project
	backend  string
	provider bool
}

func (c chaos) filesDir() string { return c.events + ".files" }

func (c chaos) writeTree() {
	c.write("module/main.tf", provisionedModule())
	if c.provider {
		c.write("module/main.tf", providerModule(c.filesDir()))
	}
	c.check(os.Mkdir(c.filesDir(), 0o755))
	for unit, producers := range chaosUnits {
		text, from := "terraform {\n  source = \"../../module\"\n}\n", ""
		if c.backend == "s3" {
			text += fmt.Sprintf("remote_state {\n  backend = \"s3\"\n  generate = { path = \"backend.tf\", if_exists = \"overwrite\" }\n"+
				"  config = {%s    key = %q\n  }\n}\n", box.S3.Settings(c.bucket), unit+"/terraform.tfstate")
		}
		for _, producer := range producers {
			text += fmt.Sprintf("dependency %q {\n  config_path = \"../../%s\"\n}\n", path.Base(producer), producer)
			from += fmt.Sprintf(" ${dependency.%s.outputs.id}", path.Base(producer))
		}
		c.write(unit+"/terragrunt.hcl", text+fmt.Sprintf("inputs = { unit = %q, from = \"%s\" }\n", unit, from))
	}
}

// states returns the text of all states, having checked that none is locked.
func (c chaos) states() (all string) {
	for _, key := range c.keys() {
		if strings.HasSuffix(key, ".tflock") {
			c.Fatalf("a lock is held: %s", key)
		}
		text, err := box.S3.Do(http.MethodGet, c.bucket+"/"+key, "")
		c.check(err)
		all += text
	}
	c.check(filepath.WalkDir(c.dir, func(path string, entry fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".lock.info") && c.read(path) != "" { // an engine that cannot write it takes no lock
			c.Fatalf("a lock is held: %s", path)
		} else if err == nil && entry.Name() == "terraform.tfstate" {
			all += c.read(path)
		}
		return err
	}))
	return all
}

// A making is one attempt to make a resource.
type making struct {
	name, id string
	from     []string
}

func (c chaos) makings() (all []making) {
	for line := range strings.Lines(c.read(c.events)) {
		words := strings.Fields(line)
		all = append(all, making{words[0], words[1], words[2:]})
	}
	files, err := os.ReadDir(c.filesDir())
	c.check(err)
	for _, file := range files {
		if words := strings.Fields(c.read(filepath.Join(c.filesDir(), file.Name()))); len(words) > 0 { // or it is being written
			all = append(all, making{words[0], file.Name(), words[1:]})
		}
	}
	return all
}

func (c chaos) wantAllInStates() {
	states := c.states()
	for _, m := range c.makings() {
		if !strings.Contains(states, m.id) {
			c.Fatalf("%s was made, and is in no state", m.name)
		}
	}
}

// wantAllMadeOnce allows a second attempt only at the resource that a unit was busy with when
// it was stopped. That another was made from it proves that a resource had been finished.
func (c chaos) wantAllMadeOnce() {
	makings, states := c.makings(), c.states()
	last, attempts := map[string]string{}, map[string]int{}
	for _, m := range makings {
		last[m.name] = m.id
		attempts[strings.Split(m.name, ".")[0]]++
	}
	for _, m := range makings {
		for _, id := range m.from {
			if !slices.ContainsFunc(makings, func(earlier making) bool { return last[earlier.name] == id }) {
				c.Errorf("%s was made from %s, which was made again or never", m.name, id)
			}
		}
		if !strings.Contains(states, last[m.name]) {
			c.Errorf("%s is in no state", m.name)
		}
	}
	for unit, n := range attempts {
		if n > resourcesPerUnit+1 || n > resourcesPerUnit && c.provider {
			c.Errorf("%s made %d resources", unit, n)
		}
	}
	if len(last) != len(chaosUnits)*resourcesPerUnit || c.Failed() {
		c.Fatalf("made: %v", makings)
	}
}
