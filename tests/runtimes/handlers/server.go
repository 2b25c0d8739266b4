// Package kubeless does what the path says.
package kubeless

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"syscall"

	"github.com/kubeless/kubeless/pkg/functions"
)

var calls = 0

func init() { fmt.Println("loading") }

func Handle(event functions.Event, context functions.Context) (string, error) {
	request, response := event.Extensions.Request, event.Extensions.Response
	switch request.URL.Path {
	case "/count":
		calls++
		return fmt.Sprint(calls), nil
	case "/about":
		return fmt.Sprintf("%s %s %s %s", event.EventID, context.FunctionName, context.Runtime, request.FormValue("q")), nil
	case "/status":
		response.Header().Set("X-Made", "yes")
		response.WriteHeader(http.StatusCreated)
		return "made", nil
	case "/fail":
		return "", errors.New("on purpose")
	case "/crash":
		panic("on purpose")
	case "/wait":
		reply, err := http.Get(event.Data)
		if err == nil {
			_, err = io.Copy(response, reply.Body)
		}
		return "", err
	case "/spin":
		child := exec.Command("sh", "-c", event.Data)
		child.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		for err := child.Start(); err == nil; {
		}
	}
	return event.Data, nil
}
