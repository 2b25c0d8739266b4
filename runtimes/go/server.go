// The server passes each request to one of a pool of processes. It is a program apart from the
// worker, so that none of the handler's code runs in it.
package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/kubeless/kubeless/wire"
)

// After the deadline, a handler that watches its context has this long to clean up.
const grace = 100 * time.Millisecond

type server struct {
	timeout   time.Duration
	bodyLimit int64
	pool      pool
	metrics   metrics
	draining  atomic.Bool

	lock     sync.Mutex
	active   map[net.Conn]bool
	accepted time.Time
}

func setting(name string, fallback, least float64) float64 {
	text := os.Getenv(name)
	if text == "" {
		return fallback
	}
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || !(value >= least) {
		fmt.Fprintf(os.Stderr, "error: %s must be a number of at least %v, not %q\n", name, least, text)
		os.Exit(1)
	}
	return math.Min(value, 1e9)
}

func seconds(count float64) time.Duration { return time.Duration(count * float64(time.Second)) }

// defaultConcurrency is one process for each 32 MiB of the memory limit, from 2 to 16.
func defaultConcurrency() float64 {
	found := regexp.MustCompile(`^([1-9]\d*)([kKMG]?)(i?)$`).FindStringSubmatch(os.Getenv("FUNC_MEMORY_LIMIT"))
	if found == nil {
		return 16
	}
	count, _ := strconv.ParseFloat(found[1], 64)
	base := map[string]float64{"": 1000, "i": 1024}[found[3]]
	bytes := count * math.Pow(base, float64(strings.Index(" KMG", strings.ToUpper(found[2]))))
	return math.Max(2, math.Min(16, bytes/(32<<20)))
}

func (s *server) writeHeader(w http.ResponseWriter, status int) {
	if s.draining.Load() {
		w.Header().Set("Connection", "close")
	}
	w.WriteHeader(status)
}

func (s *server) answer(w http.ResponseWriter, status int, text string) int {
	s.writeHeader(w, status)
	_, _ = io.WriteString(w, text)
	return status
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// The last response's deadline is still on the connection.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Time{})
	switch {
	case r.URL.Path == "/healthz":
		s.answer(w, http.StatusOK, "OK")
	case r.URL.Path == "/metrics":
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		s.answer(w, http.StatusOK, s.metrics.render())
	case r.Method == http.MethodOptions:
		w.Header().Set("Access-Control-Allow-Origin", "*")
		w.Header().Set("Access-Control-Allow-Methods", r.Header.Get("Access-Control-Request-Method"))
		w.Header().Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
		s.answer(w, http.StatusOK, "")
	default:
		w.Header().Set("Access-Control-Allow-Origin", "*")
		fmt.Println(r.Method, r.URL.EscapedPath(), s.call(w, r))
	}
}

// call answers with the handler, and returns the status.
func (s *server) call(w http.ResponseWriter, r *http.Request) int {
	// Bodies are in memory only while they hold a slot, which bounds the total.
	if !s.pool.acquire(r.Context(), s.timeout) {
		return s.answer(w, http.StatusServiceUnavailable, "Too many requests are waiting")
	}
	defer s.pool.release()
	client, patience := http.NewResponseController(w), s.timeout+10*time.Second
	_ = client.SetReadDeadline(time.Now().Add(patience))
	body, err := io.ReadAll(io.LimitReader(r.Body, s.bodyLimit+1))
	if err != nil {
		return s.answer(w, http.StatusBadRequest, "Malformed request body")
	}
	if int64(len(body)) > s.bodyLimit {
		_, _ = io.Copy(io.Discard, r.Body) // A client that is still sending would miss the answer.
		return s.answer(w, http.StatusRequestEntityTooLarge, "Request too large")
	}
	_, _ = client.SetReadDeadline(time.Time{}), client.SetWriteDeadline(time.Now().Add(patience))

	end := s.metrics.begin(r.Method)
	deadline := time.Now().Add(s.timeout)
	status, last, err := s.relay(w, wire.Call{
		Method: r.Method, URI: r.RequestURI, Proto: r.Proto, Host: r.Host, RemoteAddr: r.RemoteAddr,
		Header: r.Header, Body: body, Deadline: deadline,
	})
	late := time.Now().After(deadline)
	end(err != nil || late || last.Failed)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		fmt.Fprintf(os.Stderr, "the handler was stopped after %v s\n", s.timeout.Seconds())
	case err != nil:
		fmt.Fprintln(os.Stderr, "the handler's process ended:", err)
	}
	switch {
	case err != nil && status != 0:
		// Too late for a status. A cut connection tells the client that the body is not whole.
		panic(http.ErrAbortHandler)
	case late && status == 0:
		return s.answer(w, http.StatusRequestTimeout, "Timeout exceeded")
	case err != nil:
		return s.answer(w, http.StatusInternalServerError, "Internal Server Error")
	}
	return s.write(w, last, status)
}

// relay runs a call, and writes all of its response but the last piece. By then the worker is free
// for the client's next call. The status is 0 if nothing was written.
func (s *server) relay(w http.ResponseWriter, call wire.Call) (status int, last wire.Reply, err error) {
	worker, err := s.pool.take(call.Deadline.Add(grace))
	if err != nil {
		return 0, last, err
	}
	// A client that does not read must not delay the end of the handler.
	defer time.AfterFunc(time.Until(call.Deadline)+2*grace, func() { s.pool.retire(worker) }).Stop()
	for err = worker.calls.Encode(call); err == nil; {
		var reply wire.Reply
		if err = worker.replies.Decode(&reply); err != nil {
			break
		}
		if reply.Last {
			s.pool.put(worker)
			return status, reply, nil
		}
		status = s.write(w, reply, status)
		_ = http.NewResponseController(w).Flush()
	}
	s.pool.retire(worker)
	return status, last, err
}

func (s *server) write(w http.ResponseWriter, reply wire.Reply, status int) int {
	if status == 0 {
		status = reply.Status
		w.Header().Del("Access-Control-Allow-Origin")
		for name, values := range reply.Header {
			w.Header()[name] = values
		}
		s.writeHeader(w, status)
	}
	_, _ = w.Write(reply.Body) // If the client has left, the handler still runs to its end.
	return status
}

func (s *server) track(conn net.Conn, state http.ConnState) {
	s.lock.Lock()
	defer s.lock.Unlock()
	switch state {
	case http.StateNew:
		s.accepted = time.Now()
	case http.StateActive:
		s.active[conn] = true
	default:
		delete(s.active, conn)
	}
}

func (s *server) quiet() bool {
	s.lock.Lock()
	defer s.lock.Unlock()
	// A connection that has just opened may not have sent its request yet.
	return len(s.active) == 0 && time.Since(s.accepted) > time.Second
}

func (s *server) fail(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "error: "+format+"\n", args...)
	s.pool.exit(1)
}

// watch handles signals. It closes drain at a SIGTERM, unless nothing has been served.
func (s *server) watch(signals <-chan os.Signal, serving *atomic.Bool, drain chan<- struct{}) {
	for tick := time.Tick(5 * time.Second); ; {
		select {
		case <-tick:
		case got := <-signals:
			if got == syscall.SIGINT || got == syscall.SIGTERM && !serving.Load() {
				s.pool.exit(0)
			}
			if got == syscall.SIGTERM && !s.draining.Swap(true) {
				close(drain)
			}
		}
		s.pool.tidy()
	}
}

func main() {
	s := &server{
		timeout:   seconds(setting("FUNC_TIMEOUT", 180, 0.001)),
		bodyLimit: int64(setting("REQ_MB_LIMIT", 100, 0) * (1 << 20)),
		metrics:   metrics{methods: map[string]*series{}},
		active:    map[net.Conn]bool{},
		pool: pool{
			slots:   make(chan struct{}, int(setting("FUNC_CONCURRENCY", defaultConcurrency(), 1))),
			workers: map[int]*worker{},
		},
	}
	port, drainTime := int(setting("FUNC_PORT", 8080, 0)), seconds(setting("FUNC_DRAIN_SECONDS", 5, 0))
	s.pool.program, _ = filepath.Abs(filepath.Join(filepath.Dir(os.Args[0]), "worker"))

	var serving atomic.Bool
	signals, drain := make(chan os.Signal, 64), make(chan struct{})
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGCHLD)
	go s.watch(signals, &serving, drain)

	first, err := s.pool.take(time.Time{})
	if err != nil {
		s.fail("the handler did not load (%v)", err)
	}
	s.pool.put(first)
	listener, err := net.Listen("tcp", net.JoinHostPort(os.Getenv("FUNC_ADDRESS"), strconv.Itoa(port)))
	if err != nil {
		s.fail("cannot listen on port %d: %v", port, err)
	}
	serving.Store(true)
	fmt.Println("listening on", listener.Addr())
	go func() {
		<-drain
		time.Sleep(drainTime)
		listener.Close()
	}()

	// Idle connections are kept for longer than proxies keep them, so that they close first.
	web := http.Server{Handler: s, ConnState: s.track, ReadHeaderTimeout: time.Minute, IdleTimeout: 620 * time.Second}
	if err := web.Serve(listener); !errors.Is(err, net.ErrClosed) {
		s.fail("cannot accept connections: %v", err)
	}
	// Shutdown would cut idle connections, on which a request may be under way.
	for !s.quiet() {
		time.Sleep(20 * time.Millisecond)
	}
	s.pool.exit(0)
}
