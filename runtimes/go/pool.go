// The processes that run the handler, one call each at a time, as the server sees them.

package main

import (
	"context"
	"encoding/gob"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/kubeless/kubeless/wire"
)

const (
	maxWaiting = 1024
	maxIdle    = time.Minute
)

type worker struct {
	pid     int
	in, out *os.File
	calls   *gob.Encoder
	replies *gob.Decoder
	used    time.Time
}

type pool struct {
	program string
	slots   chan struct{}
	waiting atomic.Int32

	lock    sync.Mutex
	workers map[int]*worker
	// The last is the one to use next, so that sequential calls share state.
	idle []*worker
}

// acquire waits for the right to use a worker, and says whether it came.
func (p *pool) acquire(ctx context.Context, patience time.Duration) bool {
	defer p.waiting.Add(-1)
	if p.waiting.Add(1) > maxWaiting {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	select {
	case p.slots <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (p *pool) release() { <-p.slots }

// take returns a worker that has loaded the handler, and whose pipes fail at the deadline.
func (p *pool) take(deadline time.Time) (*worker, error) {
	w, fresh, err := p.idleOrNew()
	if err != nil {
		return nil, err
	}
	_, _ = w.in.SetDeadline(deadline), w.out.SetDeadline(deadline)
	if fresh {
		if err := w.replies.Decode(&wire.Reply{}); err != nil {
			p.retire(w)
			return nil, err
		}
	}
	return w, nil
}

func (p *pool) idleOrNew() (w *worker, fresh bool, err error) {
	p.lock.Lock()
	defer p.lock.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		w, p.idle = p.idle[last], p.idle[:last]
		return w, false, nil
	}
	calls, in, err := os.Pipe()
	if err != nil {
		return nil, false, err
	}
	defer calls.Close()
	out, replies, err := os.Pipe()
	if err != nil {
		in.Close()
		return nil, false, err
	}
	defer replies.Close()
	pid, err := syscall.ForkExec(p.program, []string{p.program}, &syscall.ProcAttr{
		Dir:   os.Getenv("KUBELESS_INSTALL_VOLUME"),
		Env:   os.Environ(),
		Files: []uintptr{0, 2, 2, wire.Calls: calls.Fd(), wire.Replies: replies.Fd(), wire.Stdout: 1},
		Sys:   &syscall.SysProcAttr{Setpgid: true},
	})
	if err != nil {
		in.Close()
		out.Close()
		return nil, false, fmt.Errorf("cannot run %s: %w", p.program, err)
	}
	w = &worker{pid: pid, in: in, out: out, calls: gob.NewEncoder(in), replies: gob.NewDecoder(out)}
	p.workers[pid] = w
	return w, true, nil
}

// put offers a worker to the next call.
func (p *pool) put(w *worker) {
	p.lock.Lock()
	defer p.lock.Unlock()
	if p.workers[w.pid] == w {
		w.used = time.Now()
		p.idle = append(p.idle, w)
	}
}

func (p *pool) retire(w *worker) {
	p.lock.Lock()
	defer p.lock.Unlock()
	p.remove(w)
}

// remove needs the lock.
func (p *pool) remove(w *worker) {
	if p.workers[w.pid] != w {
		return
	}
	delete(p.workers, w.pid)
	for i, other := range p.idle {
		if other == w {
			p.idle = append(p.idle[:i], p.idle[i+1:]...)
			break
		}
	}
	killTree(w.pid)
	w.in.Close()
	w.out.Close()
}

// tidy retires spare workers, and reaps dead ones and the orphans that PID 1 inherits.
func (p *pool) tidy() {
	p.lock.Lock()
	defer p.lock.Unlock()
	for len(p.idle) > 1 && time.Since(p.idle[0].used) > maxIdle {
		p.remove(p.idle[0])
	}
	for {
		pid, _ := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
		if pid <= 0 {
			return
		}
		if w := p.workers[pid]; w != nil {
			p.remove(w)
		}
	}
}

// exit ends the workers and this process.
func (p *pool) exit(status int) {
	p.lock.Lock()
	for pid := range p.workers {
		killTree(pid)
	}
	os.Exit(status)
}

// killTree kills a process's group, and those of its descendants that left the group.
func killTree(root int) {
	_ = syscall.Kill(-root, syscall.SIGSTOP)
	children := map[string][]int{}
	folders, _ := filepath.Glob("/proc/[0-9]*")
	for _, folder := range folders {
		stat, _ := os.ReadFile(folder + "/stat")
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		if pid, err := strconv.Atoi(filepath.Base(folder)); err == nil && len(fields) > 1 {
			children[fields[1]] = append(children[fields[1]], pid)
		}
	}
	for doomed := []int{root}; len(doomed) > 0; doomed = doomed[1:] {
		pid := doomed[0]
		doomed = append(doomed, children[strconv.Itoa(pid)]...)
		_, _ = syscall.Kill(-pid, syscall.SIGKILL), syscall.Kill(pid, syscall.SIGKILL)
	}
}
