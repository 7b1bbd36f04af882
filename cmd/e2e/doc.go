// Package e2e tests whole command lines, most of them on a real control plane.
// With -short, only those that need no server run.
package e2e
