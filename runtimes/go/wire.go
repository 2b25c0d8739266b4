// Package wire is what the server and a worker say to each other, in gob.
package wire

import (
	"net/http"
	"time"
)

// A worker's descriptors. Until the handler has loaded, its descriptor 1 is standard error.
const (
	Calls = 3 + iota
	Replies
	Stdout
)

// Call is one request.
type Call struct {
	Method, URI, Proto, Host, RemoteAddr string
	Header                               http.Header
	Body                                 []byte
	Deadline                             time.Time
}

// Reply is a piece of a response. A worker sends an empty one when it has loaded.
type Reply struct {
	// Status and Header are set in a response's first piece.
	Status int
	Header http.Header
	Body   []byte
	// Last says that the handler has returned.
	Last, Failed bool
}
