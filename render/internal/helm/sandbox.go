package helm

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"time"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/driftaudit/driftaudit/internal/document"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/source"
)

// Whoever may write a Secret may write the templates in a record, and a goroutine can be neither
// stopped nor given a budget. So they run in a second process of this program.

// WorkerCommand is the argument with which that process is started.
const WorkerCommand = "render-templates"

// The limits on one rendering.
const (
	maxRenderTime   = 10 * time.Second
	maxRenderMemory = 256 << 20
)

// job is what a worker is sent first.
type job struct {
	Chart packedChart
	// Defaults and Config are as --reuse-values takes them from the release.
	Defaults, Config object.Tree
	Release          chartutil.ReleaseOptions
	Capabilities     *chartutil.Capabilities
}

// trial asks it for one rendering. The answer is the files, or null.
type trial struct {
	Values object.Tree
	Again  bool
}

// packedChart keeps the subcharts, which a chart's own JSON leaves out.
type packedChart struct {
	Chart     *chart.Chart
	Subcharts []packedChart
}

func pack(c *chart.Chart) packedChart {
	packed := packedChart{Chart: c}
	for _, sub := range c.Dependencies() {
		packed.Subcharts = append(packed.Subcharts, pack(sub))
	}

	return packed
}

func (p packedChart) unpack() *chart.Chart {
	for _, sub := range p.Subcharts {
		p.Chart.AddDependency(sub.unpack())
	}

	return p.Chart
}

// sandbox is the way to a worker, which it starts when first asked.
type sandbox struct {
	job    job
	worker *exec.Cmd
	send   *json.Encoder
	budget document.Budget
	read   *json.Decoder
}

func (s *sandbox) start(ctx context.Context) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}

	worker := exec.CommandContext(ctx, program, WorkerCommand)
	worker.Env = []string{}

	in, errIn := worker.StdinPipe()
	out, errOut := worker.StdoutPipe()

	if err := errors.Join(errIn, errOut, worker.Start()); err != nil {
		return err
	}

	s.worker, s.send, s.budget.Reader, s.read = worker, json.NewEncoder(in), out, json.NewDecoder(&s.budget)

	return s.send.Encode(s.job)
}

var errNotRendered = errors.New("the chart does not render with those values")

func (s *sandbox) ask(ctx context.Context, t trial) (files map[string]string, err error) {
	if s.worker == nil {
		if err := s.start(ctx); err != nil {
			return nil, refusal.File("start", "a process for the chart's templates", err)
		}
	}

	deadline := time.AfterFunc(maxRenderTime, func() { _ = s.worker.Process.Kill() })
	defer deadline.Stop()

	s.budget.Left = maxRecord

	switch {
	case s.send.Encode(t) != nil, s.read.Decode(&files) != nil:
		return nil, source.ErrOverLimit
	case files == nil:
		return nil, errNotRendered
	}

	return files, nil
}

// Close ends the worker.
func (s *sandbox) Close() {
	if s.worker != nil {
		_ = s.worker.Process.Kill()
		_ = s.worker.Wait()
	}
}
