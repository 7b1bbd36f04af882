package testcluster

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

// Process is a program that runs beside the control plane, until it or the cluster is stopped.
type Process struct {
	// Log is the file that takes its output.
	Log string
	// Stop ends it. It may be called more than once.
	Stop func()
}

// Spawn starts a command that Command prepared.
func (c *Cluster) Spawn(cmd *exec.Cmd) (*Process, error) {
	log, err := os.CreateTemp(c.Dir, filepath.Base(cmd.Path)+"-*.log")
	if err != nil {
		return nil, err
	}

	cmd.Stdout = log
	cmd.Stderr = log
	if err := errors.Join(cmd.Start(), log.Close()); err != nil {
		return nil, err
	}

	p := &Process{Log: log.Name(), Stop: sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})}

	c.mu.Lock()
	defer c.mu.Unlock()

	c.processes = append(c.processes, p)

	return p, nil
}

// FreePort finds a port on loopback that nothing listens on.
func FreePort() (string, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}

	_, port, err := net.SplitHostPort(listener.Addr().String())

	return port, errors.Join(err, listener.Close())
}

// AwaitPort waits until something listens on a port of loopback.
func AwaitPort(port string) error {
	return Eventually(func() error {
		connection, err := new(net.Dialer).DialContext(context.Background(), "tcp", "127.0.0.1:"+port)
		if err != nil {
			return err
		}

		return connection.Close()
	})
}
