// Package differential tests that stackrun leaves the world as Terragrunt or the plain engine would.
//
// A history starts from a seeded random tree of two or three units, in two copies. It has a few rounds,
// with random edits between them. In each round stackrun applies or destroys some units of its copy, in one
// of its ways: unattended, asked in a terminal, from saved plans, with a job for each unit, or interrupted
// and resumed. The reference then does the same in the other copy, always in the simplest way: one command
// of Terragrunt for each unit or, for plain root modules, of the engine. These must agree:
//
//   - The events, which provisioners and hooks log: what was made, destroyed and deployed, and which hooks ran.
//   - Their order, wherever a dependency fixes it.
//   - The states, and which of their objects are new.
//   - Which units succeeded. If stackrun made a plan first, that must have listed each deletion, with --minimal-refresh too.
//
// In a few cases stackrun is meant to do less than the reference: it refuses a harmful step, or holds a
// producer whose consumer would fail. The test works these out from the tree and the reference's states, and
// leaves the unit out of the reference's run. So a refusal that is not due fails it, as does one that is missing.
//
// The files, in the order in which to read them:
//
//	history    the rounds, and the choice of what to run
//	tree       what a tree consists of; network is its part with steps and lifecycle rules
//	edits      how it changes
//	files      its terragrunt.hcl and other files; module has its .tf files
//	ways       stackrun's side; reference is the other, and copy is what they share
//	refusals   where stackrun must stop
//	judge      the comparison, with events and states; stores has the backends
//
// A new feature is a field of the tree, the code that it writes, and an edit. Where the reference lacks the
// feature, it gets code that means the same, as it does for a step, or the commands that one would type by hand.
//
// History n depends only on the seed n, so this repeats one and keeps its folders:
//
//	go test ./cmd/stackrun/internal/differential -v -differential.seed n -differential.histories 1 -differential.keep
//
// -differential.binary tries another build of stackrun, such as a release.
package differential
