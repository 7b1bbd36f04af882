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
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/driftaudit/driftaudit/internal/testcluster"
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

var peakInStatus = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

func (b *timer) run(args []string) sample {
	cmd := b.cluster.Command(args[0], args[1:]...)
	var stdout, stderr bytes.Buffer
	if cmd.Stderr = &stderr; filepath.Base(args[0]) == "driftaudit" {
		cmd.Args, cmd.Stdout = append(cmd.Args, "--log-level=info"), &stdout
	}
	started := time.Now()
	err := cmd.Start()
	done, peak := make(chan struct{}), make(chan float64)
	// The kernel's own figure at exit would include this process, from before the exec.
	go func() {
		for kibibytes := 0.0; ; {
			select {
			case <-done:
				peak <- kibibytes / 1024
				return
			case <-time.After(10 * time.Millisecond):
				if err == nil && runtime.GOOS == "linux" {
					status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
					kibibytes = max(kibibytes, number(peakInStatus, string(status)))
				}
			}
		}
	}()
	if failed := errors.Join(err, cmd.Wait()); failed != nil && b.err == nil {
		b.err = fmt.Errorf("%.80s: %w: %s", fmt.Sprint(args), failed, &stderr)
	}
	seconds := time.Since(started).Seconds()
	close(done)
	return sample{seconds, <-peak, stdout.String(), stderr.String()}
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

func median(samples []sample) sample {
	slices.SortFunc(samples, func(a, b sample) int { return int((a.seconds - b.seconds) * 1e6) })
	return samples[len(samples)/2]
}

var (
	requestsInLog = regexp.MustCompile(`requests=(\d+)`)
	bytesInLog    = regexp.MustCompile(`bytes=(\d+)`)
	findingsInLog = regexp.MustCompile(`audit_findings=(\d+)`)
)

// compare times ours and a baseline in turn, and prints the medians. Ours runs at least three times.
func (b *timer) compare(job, name string, rounds int, ours, baseline []string) {
	b.run(ours)
	var our, their []sample
	for round := range max(rounds, 3) {
		if our = append(our, b.run(ours)); round < rounds {
			their = append(their, b.run(baseline))
		}
	}
	o, t := median(our), median(their)
	fmt.Printf("| %s | %s | %.2f s | %.3f s | %.1f× | %.0f MiB | %.0f | %.1f MiB |\n",
		job, name, t.seconds, o.seconds, t.seconds/o.seconds, o.mebibytes, number(requestsInLog, o.stderr), number(bytesInLog, o.stderr)/(1<<20))
}

const sizeHeader = "\n| Job | Time | Memory |\n|---|---|---|"

// size prints the time and the memory of one run.
func (b *timer) size(job string, args []string) {
	s := b.run(args)
	fmt.Printf("| %s | %.2f s | %.0f MiB |\n", job, s.seconds, s.mebibytes)
}

// generate writes an input, and gives its path.
func (b *timer) generate(name string, write func(io.Writer)) string {
	f, err := os.Create(filepath.Join(b.cluster.Dir, name))
	if err != nil {
		b.err = err
		return ""
	}

	w := bufio.NewWriter(f)
	write(w)
	b.err = errors.Join(b.err, w.Flush(), f.Close())

	return f.Name()
}

// sweepDump times managers on a generated dump, whose number of findings does not grow with it.
func (b *timer) sweepDump(ours string, objects int) {
	path := filepath.Join(b.cluster.Dir, "dump.json")
	f, err := os.Create(path)
	if err != nil {
		b.err = err
		return
	}
	w := bufio.NewWriter(f)
	size, _ := fmt.Fprint(w, `{"apiVersion":"v1","items":[`)
	for i := range objects {
		manager, comma := "argocd-controller", ","
		if i < 100 {
			manager = "old-tool"
		}
		if i == 0 {
			comma = ""
		}
		n, _ := fmt.Fprintf(w, `%s{"apiVersion":"v1","kind":"ConfigMap","data":{"a":"%0600d"},"metadata":{"name":"c-%d","namespace":"team-%d","uid":"%036[3]d","managedFields":[`+
			`{"manager":%[5]q,"operation":"Apply","apiVersion":"v1","time":"2026-01-01T00:00:00Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{"f:a":{}}}}]}}`+"\n", comma, i, i, i%100, manager)
		size += n
	}
	_, _ = fmt.Fprint(w, `],"kind":"List"}`)
	b.err = errors.Join(b.err, w.Flush(), f.Close())
	s := b.run([]string{ours, "managers", "--dead", "old-tool", "--from", path})
	fmt.Printf("| %d | %d MiB | %.0f | %.2f s | %.0f MiB |\n", objects, size>>20, number(findingsInLog, s.stdout), s.seconds, s.mebibytes)
}
