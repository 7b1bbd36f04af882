// Command driftaudit names what lives only on a Kubernetes cluster.
package main

import (
	"context"
	"errors"
	"io"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"github.com/rs/zerolog"
	"golang.org/x/term"
	"k8s.io/klog/v2"

	"github.com/driftaudit/driftaudit/internal/printable"
	"github.com/driftaudit/driftaudit/internal/refusal"
)

// The exit codes. 2 is what a Go panic gives, so it is never ours.
const (
	exitMeasured = 0
	exitFailed   = 1
	exitMatched  = 3
)

// exitCode ends a run whose report has already said why.
type exitCode int

func (exitCode) Error() string { return "see the report" }

// app is the process as the commands see it.
type app struct {
	name           string
	stdin          io.Reader
	stdout, stderr io.Writer
	// outTerminal and errTerminal say whether a person is reading.
	outTerminal, errTerminal bool
	getenv                   func(string) string
	now                      func() time.Time

	timeout time.Duration
	log     zerolog.Logger
}

func main() {
	// Libraries log text that quotes values.
	klog.SetLogger(logr.Discard())
	log.SetOutput(io.Discard)
	// A closed pipe is a report that was not delivered, not a reason to die of a signal.
	signal.Ignore(syscall.SIGPIPE)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	a := &app{
		name: os.Args[0], stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, getenv: os.Getenv, now: time.Now,
		outTerminal: term.IsTerminal(int(os.Stdout.Fd())), errTerminal: term.IsTerminal(int(os.Stderr.Fd())),
	}
	code := a.execute(ctx, os.Args[1:])
	stop()
	os.Exit(code)
}

func (a *app) execute(ctx context.Context, args []string) int {
	a.log = a.newLogger(zerolog.WarnLevel, "console")
	err := refusal.Guard(func() error {
		root := a.newRoot()
		root.SetArgs(args)
		return root.ExecuteContext(ctx)
	})
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	} else if err != nil {
		a.log.WithLevel(zerolog.ErrorLevel).Msg(printable.Line(err.Error()))
		return exitFailed
	}
	return exitMeasured
}
