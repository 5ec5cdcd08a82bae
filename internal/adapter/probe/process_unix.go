//go:build unix

package probe

import (
	"os"
	"os/exec"
	"syscall"
)

// shell gives the command a process group, so that kill reaches its children.
func shell(line string) *exec.Cmd {
	cmd := exec.Command("/bin/sh", "-c", line)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

func kill(p *os.Process) {
	_ = syscall.Kill(-p.Pid, syscall.SIGKILL) // It fails only if all have exited.
}
