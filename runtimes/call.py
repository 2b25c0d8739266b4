"""Calls a function once, for a cron trigger, with the request that Kubeless sent."""

import http.client
import os
import sys
from datetime import UTC, datetime

# The Job starts another Pod after this code, since no handler has run.
OUTAGE = 1
# After this one it gives up.
FAILED = 3
CONNECT_SECONDS = 10
SHOWN_BYTES = 4096


def main() -> int:
    address = os.environ["CALL_ADDRESS"]
    payload = os.environb.get(b"CALL_PAYLOAD")
    headers = {
        "Content-Type": "application/json",
        "Event-Id": os.environ["POD_UID"],
        "Event-Namespace": "cronjobtrigger.kubeless.io",
        "Event-Time": datetime.now(UTC).isoformat(" ", "seconds"),
        "Event-Type": "application/json",
    }
    connection = http.client.HTTPConnection(address, timeout=CONNECT_SECONDS)
    try:
        connection.connect()
    except OSError as error:
        print(f"cannot reach {address}: {error}")
        return OUTAGE
    # The function has a timeout, and the Job a deadline.
    connection.sock.settimeout(None)
    try:
        connection.request("GET" if payload is None else "POST", "/", payload, headers)
        response = connection.getresponse()
        shown = response.read(SHOWN_BYTES)
        while response.read(SHOWN_BYTES):
            pass
    except (OSError, http.client.HTTPException) as error:
        print(f"{address} broke off the call: {error}")
        return FAILED
    print(f"{address} answered {response.status} {response.reason}")
    print(shown.decode(errors="replace"))
    if response.status in (502, 503):
        return OUTAGE
    return FAILED if response.status >= 400 else 0


sys.exit(main())
