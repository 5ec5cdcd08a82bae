//go:build unix

package shell

import (
	"context"
	"os"
	"os/exec"
	"syscall"
)

// command gives the line a process group, so that Kill reaches its children.
func command(ctx context.Context, line string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", line)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

// Kill ends a command and whatever it has started.
func Kill(p *os.Process) {
	_ = syscall.Kill(-p.Pid, syscall.SIGKILL) // It fails only if all have exited.
}
