// Package functions has the types of a handler's arguments.
package functions

import (
	"context"
	"net/http"
)

// Event is one call.
type Event struct {
	Data           string
	EventID        string
	EventType      string
	EventTime      string
	EventNamespace string
	Extensions     Extension
}

// Extension is the call's HTTP exchange. Context ends at the function's timeout.
type Extension struct {
	Request  *http.Request
	Response http.ResponseWriter
	Context  context.Context
}

// Context describes the function.
type Context struct {
	FunctionName string
	Timeout      string
	Runtime      string
	MemoryLimit  string
}
