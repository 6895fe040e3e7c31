package differential

import "fmt"

// A network is the part of a unit in which the order of changes matters. Each arrow reads "is used by":
//
//	image → subnet → server, database, mount
//	image → agent
//
// The image is updated in place. All others are replaced, and log an event when they are made or destroyed.
type network struct {
	// revision replaces the subnets, and with them the server, the mounts, and the databases here and in consumers.
	revision int
	subnets  int
	// image replaces the agent, through replace_triggered_by.
	image int
	// pinned makes the subnets a meta-target.
	pinned bool
	// hasMounts gives each subnet a mount whose key is known only once the subnet exists, which calls for a step.
	hasMounts bool
	// imageReplacesMounts is a replace_triggered_by on the mounts too.
	imageReplacesMounts bool
	// createsFirst is create_before_destroy on the server, which the engine extends to the subnets.
	// The engines run no destroy provisioner for such a replacement, so a destroy event shows that it was not heeded.
	createsFirst bool
	// protected is prevent_destroy on the database.
	protected bool
}

// usesSubnet lists the resources whose events the engine orders against those of the subnets.
var usesSubnet = []string{"server", "database", "mount"}

func newNetwork(d dice) network {
	n := network{subnets: 1, pinned: d.oneIn(2), hasMounts: d.oneIn(2), createsFirst: d.oneIn(4), protected: d.oneIn(4)}
	n.imageReplacesMounts = n.hasMounts && d.oneIn(2)
	return n
}

func (n network) mayTakeSteps() bool { return n.pinned || n.hasMounts }

// name is the input of the first subnet, and the unit's output "network".
func (n network) name() string { return fmt.Sprintf("r%d-0", n.revision) }

func (n network) imageName() string { return fmt.Sprint("i", n.image) }

// networkResources gives the code. It differs between the sides in one word: the reference takes the
// mounts' keys from the subnets' input, not their output. The keys and the dependencies are the same,
// but the plan knows them. So the reference needs no step, and shows what the engine does in one apply.
func (u *unit) networkResources(isReference bool) string {
	var f text
	n := u.network
	logged := func(name, key, input, more string) {
		f.add("resource \"terraform_data\" %q {\n  input            = %s\n  triggers_replace = %[2]s\n  %s", name, input, more)
		f.add(`  provisioner "local-exec" { command = "echo %s create %s%s ${self.input} >>$EVENTS" }`, u.name, name, key)
		f.add("  provisioner \"local-exec\" {\n    when    = destroy\n    command = \"echo %s destroy %s%s ${self.input} >>$EVENTS\"\n  }\n}", u.name, name, key)
	}
	const firstSubnet, triggered = "terraform_data.subnet[0].output", "lifecycle { replace_triggered_by = [terraform_data.image] }"
	f.add(`resource "terraform_data" "image" { input = %q }`, n.imageName())
	logged("agent", "", `"on"`, triggered)
	logged("subnet", ".${count.index}", fmt.Sprintf(`"r%d-${count.index}"`, n.revision), fmt.Sprintf("count = %d\n  depends_on = [terraform_data.image]", n.subnets))
	logged("server", "", firstSubnet, fmt.Sprintf("lifecycle { create_before_destroy = %t }", n.createsFirst))
	logged("database", "", `join("+", concat([`+firstSubnet+`], local.networks))`, fmt.Sprintf("lifecycle { prevent_destroy = %t }", n.protected))
	last := "terraform_data.server, terraform_data.agent"
	if n.hasMounts {
		more := "for_each = toset(terraform_data.subnet[*].output)"
		if isReference {
			more = "for_each = toset(terraform_data.subnet[*].input)"
		}
		if n.imageReplacesMounts {
			more += "\n  " + triggered
		}
		logged("mount", ".${each.key}", `"on"`, more)
		last += ", terraform_data.mount"
	}
	if u.pauses > 0 {
		f.add(pauseResource, u.pauses, last)
	}
	f.add(`output "network" { value = %s }`, firstSubnet)
	return f.String()
}

// pauseResource takes the file $PAUSE away, if there is one, and then waits to be interrupted. It comes after
// the triggered replacements, because the engine by itself loses one if it is stopped between cause and effect.
const pauseResource = `resource "terraform_data" "pause" {
  triggers_replace = %d
  depends_on       = [%s]
  provisioner "local-exec" { command = "if rm $PAUSE 2>/dev/null; then exec sleep 600; fi" }
}`
