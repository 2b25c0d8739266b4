// Package worker is the handler's side: it runs the server's calls, one at a time.
package worker

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"sync"
	"syscall"

	"github.com/kubeless/kubeless/pkg/functions"
	"github.com/kubeless/kubeless/wire"
)

// Handler is the user's function.
type Handler = func(functions.Event, functions.Context) (string, error)

// Kept, since collecting it would close descriptor 1.
var loadingStdout os.File

// Serve returns when the server has gone.
func Serve(handler Handler) {
	// The server learns of a crash when the pipes close, so no child may hold them.
	for _, fd := range []int{wire.Calls, wire.Replies, wire.Stdout} {
		syscall.CloseOnExec(fd)
	}
	// In place, for the loggers that took the pointer while the handler's package loaded.
	loadingStdout, *os.Stdout = *os.Stdout, *os.NewFile(wire.Stdout, "/dev/stdout")

	calls := gob.NewDecoder(os.NewFile(wire.Calls, "calls"))
	replies := gob.NewEncoder(os.NewFile(wire.Replies, "replies"))
	about := functions.Context{
		FunctionName: os.Getenv("FUNC_HANDLER"),
		Timeout:      os.Getenv("FUNC_TIMEOUT"),
		Runtime:      os.Getenv("FUNC_RUNTIME"),
		MemoryLimit:  os.Getenv("FUNC_MEMORY_LIMIT"),
	}
	if about.Timeout == "" {
		about.Timeout = "180"
	}
	for err := replies.Encode(wire.Reply{}); err == nil; {
		var call wire.Call
		if err = calls.Decode(&call); err == nil {
			err = run(handler, about, call, replies)
		}
	}
}

func run(handler Handler, about functions.Context, call wire.Call, replies *gob.Encoder) error {
	ctx, cancel := context.WithDeadline(context.Background(), call.Deadline)
	defer cancel()
	address, err := url.ParseRequestURI(call.URI)
	if err != nil {
		return err
	}
	request := (&http.Request{
		Method:        call.Method,
		URL:           address,
		RequestURI:    call.URI,
		Proto:         call.Proto,
		Host:          call.Host,
		RemoteAddr:    call.RemoteAddr,
		Header:        call.Header,
		Body:          io.NopCloser(bytes.NewReader(call.Body)),
		ContentLength: int64(len(call.Body)),
	}).WithContext(ctx)
	request.ProtoMajor, request.ProtoMinor, _ = http.ParseHTTPVersion(call.Proto)
	if request.Header == nil {
		request.Header = http.Header{}
	}
	out := &response{replies: replies, header: http.Header{"Access-Control-Allow-Origin": {"*"}}}

	result, err := handler(functions.Event{
		Data:           string(call.Body),
		EventID:        call.Header.Get("event-id"),
		EventType:      call.Header.Get("event-type"),
		EventTime:      call.Header.Get("event-time"),
		EventNamespace: call.Header.Get("event-namespace"),
		Extensions:     functions.Extension{Request: request, Response: out, Context: ctx},
	}, about)

	out.lock.Lock()
	defer out.lock.Unlock()
	if err != nil {
		fmt.Fprintln(os.Stderr, "Function failed to execute:", err)
		out.begin(http.StatusInternalServerError)
		result = fmt.Sprintf("Error: %v", err)
	}
	out.pending.Body = append(out.pending.Body, result...)
	out.pending.Last, out.pending.Failed = true, err != nil
	return out.send()
}

// response is the handler's http.ResponseWriter.
type response struct {
	header http.Header

	lock sync.Mutex
	// Nil once the handler has returned, so that a goroutine that it left cannot write into the next response.
	replies *gob.Encoder
	begun   bool
	pending wire.Reply
}

func (r *response) Header() http.Header { return r.header }

func (r *response) WriteHeader(status int) {
	if status < 100 || status > 999 {
		panic(fmt.Sprintf("invalid WriteHeader code %v", status))
	}
	r.lock.Lock()
	defer r.lock.Unlock()
	if status >= http.StatusOK {
		r.begin(status)
	}
}

func (r *response) Write(data []byte) (int, error) {
	r.lock.Lock()
	defer r.lock.Unlock()
	r.begin(http.StatusOK)
	// Sending before adding keeps the end of the body for the last piece.
	if r.replies == nil || len(r.pending.Body) >= 32<<10 {
		if err := r.send(); err != nil {
			return 0, err
		}
	}
	r.pending.Body = append(r.pending.Body, data...)
	return len(data), nil
}

func (r *response) Flush() {
	r.lock.Lock()
	defer r.lock.Unlock()
	_ = r.send() // The next Write fails too.
}

func (r *response) begin(status int) {
	if !r.begun {
		r.begun, r.pending.Status, r.pending.Header = true, status, r.header.Clone()
	}
}

func (r *response) send() error {
	if r.replies == nil {
		return io.ErrClosedPipe
	}
	r.begin(http.StatusOK)
	err := r.replies.Encode(r.pending)
	if r.pending.Last {
		r.replies = nil
	}
	r.pending = wire.Reply{}
	return err
}
