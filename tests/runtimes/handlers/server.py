"""Does what the path says. It is named like a file of the runtime, which must not matter."""

import os
import subprocess
import urllib.request

import bottle

print("loading")
calls = 0


def Handle(event, context):
    global calls
    request = event["extensions"]["request"]
    match request.path:
        case "/count":
            calls += 1
            return str(calls)
        case "/about":
            name = context["function-name"]
            return f"{event['event-id']} {name} {context['runtime']} {request.query.q}"
        case "/status":
            return bottle.HTTPResponse("made", 201, {"X-Made": "yes"})
        case "/fail":
            raise ValueError("on purpose")
        case "/crash":
            os._exit(3)
        case "/wait":
            return urllib.request.urlopen(event["data"].decode()).read()
        case "/upload":
            upload = request.files.get("f")
            return [request.forms.get("a"), upload.filename, upload.file.read()]
        case "/spin":
            subprocess.Popen(["sh", "-c", event["data"]], start_new_session=True)
            while True:
                pass
    return event["data"]
