package main

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	delay           = 50 * time.Millisecond
	distantReleases = 44
)

// trip is the time from a request's arrival to the end of its reply.
type trip struct{ start, end time.Time }

// inSeries is the most trips of which no two overlap.
func inSeries(trips []trip) (n int) {
	slices.SortFunc(trips, func(a, b trip) int { return a.end.Compare(b.end) })

	var last time.Time

	for _, t := range trips {
		if t.start.After(last) {
			n++
			last = t.end
		}
	}

	return n
}

// latency counts the round trips to a distant API server that has only the built-in kinds.
func latency(b *timer) error {
	if err := install(b.cluster, distantReleases); err != nil || b.held() {
		return err
	}

	var mu sync.Mutex
	var trips []trip

	proxy, err := b.cluster.NewProxy(b.cluster.Config, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		start := time.Now()

		time.Sleep(delay)
		server.ServeHTTP(w, r)

		mu.Lock()
		defer mu.Unlock()

		trips = append(trips, trip{start, time.Now()})
	})
	if err != nil {
		return err
	}
	defer proxy.Close()

	row := func(job string, args ...string) {
		var runs []sample
		var series []int

		for range 9 {
			runs = append(runs, b.run(slices.Concat([]string{ours, "--kubeconfig", proxy.Kubeconfig}, args)))

			mu.Lock()
			series = append(series, inSeries(trips))
			trips = nil
			mu.Unlock()
		}

		slices.Sort(series)
		fmt.Printf("| %s | %.0f | %d | %.2f s |\n", job, number(requestsInLog, median(runs).stderr), series[len(series)/2], median(runs).seconds)
	}

	fmt.Println("\n| Job | Requests | Round trips in series | Time |\n|---|---|---|---|")
	row("One release", "-n", "team-0", "--release", "app")
	row(fmt.Sprintf("`-A`, %d releases", distantReleases), "-A")

	return nil
}
