"""The scripted function as an image runs it: served by the SDK, with the usual flags.

`state["release"]` tells a script which image it runs in, and `state["host"]` where.
"""

import argparse
import os
import socket

from crossplane.function import logging, runtime
from server import Scripted


def main():
    """Parse the flags and serve."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--address", default="0.0.0.0:9443", help="HOST:PORT to bind")
    parser.add_argument("--tls-certs-dir", default=os.getenv("TLS_SERVER_CERTS_DIR"))
    parser.add_argument("--insecure", action="store_true", help="use plain text")
    parser.add_argument("--release", default="")
    args = parser.parse_args()

    logging.configure(level=logging.Level.INFO)
    function = Scripted()
    function.state.update(release=args.release, host=socket.gethostname())
    credentials = runtime.load_credentials(args.tls_certs_dir)
    runtime.serve(function, args.address, creds=credentials, insecure=args.insecure)


if __name__ == "__main__":
    main()
