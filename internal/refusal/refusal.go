// Package refusal holds the one kind of error whose text may be shown. Errors from parsers, libraries and servers quote
// values, so their text is never shown.
package refusal

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	"github.com/driftaudit/driftaudit/report"
)

// Error is a refusal on its way to the report.
type Error struct{ report.Refusal }

func (e *Error) Error() string { return e.Advice }

// New makes a refusal. The arguments must be names, never values.
func New(reason report.Reason, format string, names ...any) *Error {
	return &Error{report.Refusal{Reason: reason, Advice: fmt.Sprintf(format, names...)}}
}

// For sets the kind that the refusal is about.
func (e *Error) For(kind string) *Error {
	e.Kind = kind
	return e
}

// File explains why a file could not be used, in the operating system's words.
func File(verb, name string, err error) *Error {
	why := "input/output error"
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		why = errno.Error()
	} else if errors.Is(err, fs.ErrNotExist) {
		why = "no such file or directory"
	}

	// Few files have such a name. It is rather a URL, an assignment or a file's content, any of which may hold a secret.
	if strings.Contains(name, "://") || strings.Contains(name, ": ") || strings.ContainsAny(name, "=\n{") {
		name = "a file whose name looks like a URL or a value"
	}

	return New(report.ReasonUnreadable, "Cannot %s %s: %s.", verb, name, why)
}

// Is reports whether err is a refusal for that reason.
func Is(err error, reason report.Reason) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Reason == reason
}

// Denied is the refusal for a list that RBAC forbids, or nil for any other error.
func Denied(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok && e.Rule != nil {
		return e
	}

	return nil
}

// From is Of for code that keeps the refusal as an error. It gives nil for nil.
func From(err error) *Error {
	if err == nil {
		return nil
	}

	return &Error{Of(err)}
}

// Of turns any error into a refusal, dropping text that is not ours.
func Of(err error) report.Refusal {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Refusal
	}

	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return New(report.ReasonInterrupted,
			"The run did not finish within --timeout. Raise the timeout, or audit fewer namespaces or kinds.").Refusal
	case errors.Is(err, context.Canceled):
		return New(report.ReasonInterrupted, "The run was stopped before it finished.").Refusal
	}

	return New(report.ReasonInternal,
		"An unexpected error (%T) stopped the audit. The error's text is withheld, because it may quote a value. "+
			"Please report that as a bug.", err).Refusal
}
