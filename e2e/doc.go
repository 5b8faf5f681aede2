// Package e2e tests the built gateway binary from outside, through its command
// line, sockets, signals and output. It imports none of the gateway's code.
//
// The harness_*_test.go files hold what every test uses: eachModel runs a test
// under both engine models and hands it a rig, which starts gateways and mock
// upstreams and checks at the end that each gateway leaked no descriptor and
// exited cleanly. A rig belongs to its test's goroutine; other goroutines get a
// wire of their own from wire.async or upstream.serve.
package e2e
