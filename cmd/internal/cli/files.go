package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// inputs lists the files that an audit reads. The baseline is not among them, because a report may take the place of its baseline.
func (u *auditor) inputs() []string {
	req := &u.request
	files := slices.Concat(req.Local.Files, req.Local.Values, req.Upgrade.ValueFiles, req.Upgrade.Manifests.Files,
		req.Cluster.Dumps, req.AuditLogs, []string{u.configFile})

	for _, move := range req.Moves {
		files = append(files, move.Local.Files...)
	}

	return files
}

// checkOutputs refuses to write a file over an input, or over another output.
func (u *auditor) checkOutputs() error {
	outputs := slices.Clone(u.scripts)
	for _, d := range u.out.destinations {
		outputs = append(outputs, d.file)
	}

	taken := append(u.inputs(), u.publisher.tokenFile, u.out.notifyFile, *u.kube.KubeConfig)

	for _, file := range outputs {
		if slices.ContainsFunc(taken, func(other string) bool { return isSameFile(file, other) }) {
			return fmt.Errorf("%s would be overwritten, because the command line also uses it for something else; choose another file", file)
		}

		taken = append(taken, file)
	}

	if i := slices.IndexFunc(u.scripts, func(file string) bool { return file != "-" && strings.HasPrefix(file, "-") }); i >= 0 {
		return fmt.Errorf("--plan and --adopt need the name of a file, and %s looks like a flag", u.scripts[i])
	}

	return nil
}

// isSameFile is false for a device or a pipe, to which several outputs may go.
func isSameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)

	if errA == nil && errB == nil {
		return infoA.Mode().IsRegular() && os.SameFile(infoA, infoB)
	}

	return a != "" && b != "" && filepath.Clean(a) == filepath.Clean(b)
}
