// Package e2e tests the built tollgate binary from outside, with real Redis and real clients.
//
// The tests hold on a loaded machine: they assert no speeds and wait for no window to pass.
package e2e
