// Package differential runs seeded random histories of edits, applies and destroys
// with stackrun in one copy of a tree and with Terragrunt in another.
//
// After every step the two copies' states must agree, both tools must have succeeded
// or both failed, and stackrun's plan must have listed each deletion that it then made.
// Where stackrun differs on purpose it must refuse, and Terragrunt runs only the rest.
//
// History n depends only on the seed n, so this repeats one and keeps its folders:
//
//	go test ./cmd/stackrun/internal/differential -v -differential.seed n -differential.histories 1 -differential.keep
package differential
