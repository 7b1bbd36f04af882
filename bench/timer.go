package main

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
)

// timer runs commands, and keeps the first error.
type timer struct {
	cluster *testcluster.Cluster
	err     error
}

type sample struct {
	seconds, mebibytes float64
	stdout, stderr     string
}

func (b *timer) run(args []string) sample {
	var stdout, stderr bytes.Buffer

	cmd := b.cluster.Command(args[0], args[1:]...)
	if cmd.Stderr = &stderr; args[0] == ours {
		cmd.Args = append(cmd.Args, "--log-level=info")
		cmd.Stdout = &stdout
	}

	started := time.Now()
	if err := cmd.Start(); err != nil {
		b.err = cmp.Or(b.err, err)
		return sample{}
	}

	done := make(chan struct{})
	peak := make(chan float64)
	go func() { peak <- peakMemory(cmd.Process.Pid, done) }()

	if err := cmd.Wait(); err != nil && b.err == nil {
		b.err = fmt.Errorf("%.200s: %w: %.2000s%.2000s", fmt.Sprint(args), err, &stderr, &stdout)
	}

	seconds := time.Since(started).Seconds()
	close(done)

	return sample{seconds, <-peak, stdout.String(), stderr.String()}
}

var peakInStatus = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

// peakMemory polls a process on Linux. The kernel's own figure at exit would include this process, from before the exec.
func peakMemory(pid int, done <-chan struct{}) (mebibytes float64) {
	for {
		select {
		case <-done:
			return mebibytes
		case <-time.After(10 * time.Millisecond):
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
			mebibytes = max(mebibytes, number(peakInStatus, string(status))/1024)
		}
	}
}

// inTurn runs two commands in turn, so that both meet the same noise, and gives their medians. Ours runs at least three times.
func (b *timer) inTurn(rounds int, ours, baseline []string) (our, their sample) {
	b.run(ours)

	var ourRuns, theirRuns []sample

	for round := range max(rounds, 3) {
		if ourRuns = append(ourRuns, b.run(ours)); round < rounds {
			theirRuns = append(theirRuns, b.run(baseline))
		}
	}

	return median(ourRuns), median(theirRuns)
}

func median(samples []sample) sample {
	slices.SortFunc(samples, func(a, b sample) int { return cmp.Compare(a.seconds, b.seconds) })
	return samples[len(samples)/2]
}

// output runs a script that sets something up.
func (b *timer) output(script string) string {
	said, err := testcluster.Output(b.cluster.Command("sh", "-ec", script))
	b.err = cmp.Or(b.err, err)

	return said
}

func number(pattern *regexp.Regexp, text string) (n float64) {
	if m := pattern.FindStringSubmatch(text); m != nil {
		n, _ = strconv.ParseFloat(m[1], 64)
	}

	return n
}

// path is where an input of that name goes.
func (b *timer) path(name string) string { return filepath.Join(cmp.Or(*inputs, b.cluster.Dir), name) }

// generate writes an input, and gives its path.
func (b *timer) generate(name string, write func(io.Writer)) string {
	f, err := os.Create(b.path(name))
	if err != nil {
		b.err = err
		return ""
	}

	w := bufio.NewWriter(f)
	write(w)
	b.err = errors.Join(b.err, w.Flush(), f.Close())

	return f.Name()
}
