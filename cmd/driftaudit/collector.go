package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// The heap may grow by the larger of these between collections. Go would let it double, which is
// too often for a small audit, and too much for a large one.
const (
	slackBytes   = 16 << 20
	slackPercent = 20
)

// paceCollector sets the slack now, and again after each collection, unless the user has set one.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}

	const leastHeap = 4 << 20

	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(int(max(slackPercent, 100*slackBytes/max(live[0].Value.Uint64(), leastHeap))))

	runtime.AddCleanup(new(*int), func(struct{}) { paceCollector() }, struct{}{})
}
