package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
)

// roleVariable tells this program to be one of these instead.
const (
	roleVariable  = "BENCH_ROLE"
	roleRelay     = "relay"
	roleSkeleton  = "skeleton"
	roleSpanStore = "spans"
	roleAttestor  = "attestor"
)

// A process is a server that is being measured.
type process struct {
	cmd    *exec.Cmd
	logged chan struct{} // Closed at the end of its log.
}

// A logLine is what the benchmarks read of a server's log.
type logLine struct {
	Level   string `json:"level"`
	Message string `json:"message"`
	HTTP    string `json:"http"`
	NATS    string `json:"nats"`
}

// command returns a command with none of the user's settings for keepword.
func command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "KEEPWORD_") || strings.HasPrefix(v, "CATHEDRAL_") || strings.HasPrefix(v, "NATS_")
	})
	return cmd
}

// playing returns a command that runs this program in a role.
func playing(ctx context.Context, role string, args ...string) *exec.Cmd {
	self, err := os.Executable()
	cmd := command(ctx, self, args...)
	cmd.Env, cmd.Err = append(cmd.Env, roleVariable+"="+role), err
	return cmd
}

// output runs a command to its end, and returns what it printed.
func output(cmd *exec.Cmd) (string, error) {
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s: %w\n%.1000s%.1000s", cmd, err, out, exit.Stderr)
	}
	return string(out), err
}

// start returns once a server has logged a message. Its warnings and errors are passed on.
func start(cmd *exec.Cmd, message string) (*process, logLine, error) {
	log, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, logLine{}, err
	}
	p, ready := &process{cmd, make(chan struct{})}, make(chan logLine, 1)
	go func() {
		defer close(p.logged)
		for lines := bufio.NewScanner(log); lines.Scan(); {
			var l logLine
			if json.Unmarshal(lines.Bytes(), &l) != nil || l.Level == "error" {
				fmt.Fprintln(os.Stderr, lines.Text())
			} else if l.Message == message {
				ready <- l
			}
		}
	}()
	select {
	case l := <-ready:
		return p, l, nil
	case <-p.logged:
		return nil, logLine{}, errors.Join(fmt.Errorf("%s ended before it was ready", cmd), cmd.Wait())
	}
}

// end sends a signal, and waits for the process to be gone.
func (p *process) end(signal syscall.Signal) {
	_ = p.cmd.Process.Signal(signal) // It fails only if the process is gone already.
	<-p.logged
	_ = p.cmd.Wait() // A signal is an error to it.
}

// A memory is what a process has resident, in MiB.
type memory struct {
	heap   float64 // Anonymous memory: Go's heap and stacks.
	mapped float64 // Pages of files, which the kernel can take back.
	total  float64
}

// memory returns what the process has resident now, and the most that total has been.
func (p *process) memory() (now memory, peakTotal float64, _ error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	field := func(name string) (kibibytes float64) {
		_, after, _ := strings.Cut(string(status), name)
		_, _ = fmt.Sscan(after, &kibibytes) // A missing field reads as 0.
		return kibibytes / 1024
	}
	heap, total := field("RssAnon:"), field("VmRSS:")
	if heap == 0 {
		return now, 0, errors.Join(errors.New("resident memory is read from Linux's /proc"), err)
	}
	return memory{heap, total - heap, total}, field("VmHWM:"), nil
}

// watchMemory returns a channel that gives the peak of each kind of memory so far,
// until the process ends. Linux keeps only the total's, so the others are sampled.
func (p *process) watchMemory() <-chan memory {
	peaks := make(chan memory)
	go func() {
		defer close(peaks)
		var peak memory
		for {
			now, total, err := p.memory()
			if err != nil {
				return
			}
			peak = memory{max(peak.heap, now.heap), max(peak.mapped, now.mapped), total}
			select {
			case peaks <- peak:
			case <-time.After(50 * time.Millisecond):
			}
		}
	}()
	return peaks
}

// bytesIn returns the size of the files in a folder.
func bytesIn(dir string) (total float64, err error) {
	err = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			total += float64(info.Size())
		}
		return err
	})
	return total, err
}
