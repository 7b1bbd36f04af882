//go:build !linux

package e2e

import "testing"

func TestChart(t *testing.T) {
	t.Skip("the chart's pod runs in a chroot, which needs Linux")
}
