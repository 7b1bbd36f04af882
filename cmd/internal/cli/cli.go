// Package cli holds the commands: their flags, their output and their exit codes, one file for each.
// It is apart from main so that tests can run whole command lines in their own process.
package cli

import (
	"context"
	"errors"
	"io"
	"strconv"
	"time"

	"github.com/rs/zerolog"

	"github.com/driftaudit/driftaudit/internal/printable"
	"github.com/driftaudit/driftaudit/internal/refusal"
)

// The exit codes. We never use 2, because a Go panic exits with it.
const (
	exitMeasured = 0
	exitFailed   = 1
	exitMatched  = 3
)

// exitCode ends a run whose report has already said why.
type exitCode int

func (exitCode) Error() string { return "see the report" }

// Process is what the commands see of the process that runs them.
type Process struct {
	// Name is the name under which the program was started. It tells a kubectl plugin from the plain command.
	Name string
	// Version is empty unless a release build set it.
	Version        string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// OutTerminal and ErrTerminal say whether a person is reading.
	OutTerminal, ErrTerminal bool
	// Columns is the width of the terminal on standard output, if there is one.
	Columns int
	Getenv  func(string) string
	Now     func() time.Time
}

// app is the process, and the flags that every command has.
type app struct {
	Process
	timeout time.Duration
	log     zerolog.Logger
}

// Run runs one command line, and gives its exit code.
func Run(ctx context.Context, args []string, process Process) int {
	a := &app{Process: process}
	a.log = a.newLogger(zerolog.WarnLevel, "console")

	err := refusal.Guard(func() error {
		root := a.newRoot()
		root.SetArgs(args)

		return root.ExecuteContext(ctx)
	})

	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}

	if err != nil {
		a.log.WithLevel(zerolog.ErrorLevel).Msg(printable.Line(err.Error()))
		return exitFailed
	}

	return exitMeasured
}

// width is the number of columns that text must fit, or 0 for any.
func (a *app) width(toFile bool) int {
	if columns, err := strconv.Atoi(a.Getenv("COLUMNS")); err == nil && columns > 0 {
		return columns
	}

	if toFile {
		return 0
	}

	return a.Columns
}
