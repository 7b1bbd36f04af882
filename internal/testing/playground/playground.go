// Package playground is a control plane with a few drifting releases. The manual's examples run on it.
package playground

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
)

// Playground is a running playground.
type Playground struct {
	*testcluster.Cluster
	// Work is the folder to work in. It has the releases' chart, and the repository that Flux delivers.
	Work string
	// Bin is a folder with driftaudit, and with the tools that the manual uses.
	Bin string
}

// Start starts a playground. program is the path of driftaudit.
func Start(program string) (*Playground, error) {
	c, err := testcluster.Start(testcluster.Options{Controllers: true})
	if err != nil {
		return nil, err
	}

	p := &Playground{Cluster: c, Work: filepath.Join(c.Dir, "work"), Bin: filepath.Join(c.Dir, "bin")}
	if err := p.fill(program); err != nil {
		return nil, errors.Join(err, c.Stop())
	}

	return p, nil
}

func (p *Playground) fill(program string) error {
	fixtures := filepath.Join(testcluster.Root(), "fixtures", "playground")
	err := os.Mkdir(p.Bin, 0o750)

	for name, path := range map[string]string{
		"driftaudit": program, "helm": testcluster.Tool("helm4"), "helm3": testcluster.Tool("helm3"),
		"kubectl": testcluster.Tool("kubectl"), "jq": testcluster.Tool("jq"),
	} {
		err = errors.Join(err, os.Symlink(path, filepath.Join(p.Bin, name)))
	}

	for name, path := range map[string]string{
		"chart": filepath.Join(fixtures, "chart"), "repository": filepath.Join(fixtures, "repository"),
		"deploy": filepath.Join(testcluster.Root(), "deploy"),
	} {
		err = errors.Join(err, os.CopyFS(filepath.Join(p.Work, name), os.DirFS(path)))
	}

	if err == nil {
		_, err = testcluster.Output(p.Shell(filepath.Join(fixtures, "story.sh")))
	}

	return err
}

// Shell prepares sh, with some arguments, as a person has it who works in the playground.
func (p *Playground) Shell(args ...string) *exec.Cmd {
	cmd := p.Command("sh", args...)
	cmd.Dir = p.Work
	cmd.Env = append(cmd.Env, "PATH="+p.Bin+string(filepath.ListSeparator)+os.Getenv("PATH"))

	return cmd
}
