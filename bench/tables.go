package main

import (
	"fmt"
	"regexp"
)

var (
	requestsInLog = regexp.MustCompile(`requests=(\d+)`)
	bytesInLog    = regexp.MustCompile(`bytes=(\d+)`)
)

const comparisonHeader = "\n| Job | Baseline | Baseline's time | Our time | Faster |\n|---|---|---|---|---|"

// compare prints our time beside that of the usual way.
func (b *timer) compare(job, name string, rounds int, ours, baseline []string) {
	our, their := b.inTurn(rounds, ours, baseline)
	fmt.Printf("| %s | %s | %.2f s | %.3f s | %.1f× |\n", job, name, their.seconds, our.seconds, their.seconds/our.seconds)
}

const floorHeader = "\n| Job | The floor | Our time | Times the floor | Memory | Requests | Bytes read |\n|---|---|---|---|---|---|---|"

// overFloor prints our time beside the time of only listing a namespace or, for "", the cluster.
func (b *timer) overFloor(job string, rounds int, namespace string, args ...string) {
	our, least := b.inTurn(rounds, append([]string{ours}, args...), []string{floor, namespace})

	fmt.Printf("| %s | %.3f s | %.3f s | %.2f | %.0f MiB | %.0f | %.1f MiB |\n", job, least.seconds, our.seconds, our.seconds/least.seconds,
		our.mebibytes, number(requestsInLog, our.stderr), number(bytesInLog, our.stderr)/(1<<20))
}

const sizeHeader = "\n| Job | Time | Memory |\n|---|---|---|"

// size prints the time and the memory of one run.
func (b *timer) size(job string, args []string) {
	s := b.run(args)
	fmt.Printf("| %s | %.2f s | %.0f MiB |\n", job, s.seconds, s.mebibytes)
}

const growthHeader = "\n| Job | Time at a tenth | Time | Growth | Memory |\n|---|---|---|---|---|"

// growth prints what an input of size n costs, beside one of a tenth of that.
func (b *timer) growth(job string, n int, argsFor func(n int) []string) {
	large, small := b.inTurn(3, argsFor(n), argsFor(n/10))
	fmt.Printf("| %s | %.2f s | %.2f s | %.1f× | %.0f MiB |\n", job, small.seconds,
		large.seconds, large.seconds/small.seconds, large.mebibytes)
}
