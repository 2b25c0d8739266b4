"""A composition function, on the official Python SDK, that does what its input says.

`input.script` is Python source. It runs with the request as `req`, the response as
`rsp`, `asyncio`, and the SDK's `resource`, `request`, `response` and `fnv1` modules.
It may `await`. The dict `state` lasts from call to call, and `grpc_context` is the
call's own. Without a script, the function passes on what it was given.

The first line of output is the address that it listens on. It exits when its standard
input closes, so it cannot outlive the test that started it.
"""

import argparse
import ast
import asyncio
import inspect
import pathlib
import sys

import grpc
from crossplane.function import request, resource, response, runtime
from crossplane.function.proto.v1 import run_function_pb2 as fnv1
from crossplane.function.proto.v1 import run_function_pb2_grpc as grpcv1
from crossplane.function.proto.v1beta1 import run_function_pb2_grpc as grpcv1beta1

OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    # A port that is taken must be an error, not shared with another test.
    ("grpc.so_reuseport", 0),
]


class Scripted(grpcv1.FunctionRunnerServiceServicer):
    """Runs each request's script."""

    def __init__(self):
        self.state = {}

    async def RunFunction(self, req, context):
        """Answer with `rsp` as the script leaves it."""
        scope = {
            "req": req,
            "rsp": response.to(req),
            "state": self.state,
            "grpc_context": context,
            "asyncio": asyncio,
            "fnv1": fnv1,
            "request": request,
            "resource": resource,
            "response": response,
        }
        script = (
            req.input.fields["script"].string_value if "script" in req.input else ""
        )
        code = compile(script, "<script>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        outcome = eval(code, scope)
        if inspect.isawaitable(outcome):
            await outcome
        return scope["rsp"]


class Gateway(grpc.aio.ServerInterceptor):
    """Asks for a bearer token, and says NOT_SERVING once `state["draining"]` is set."""

    def __init__(self, token, state):
        self.token, self.state = token, state

    async def intercept_service(self, continuation, details):
        """Choose who answers a call."""
        given = dict(details.invocation_metadata).get("authorization")

        async def refuse(_, context):
            await context.abort(grpc.StatusCode.UNAUTHENTICATED, f"who is {given}?")

        async def not_serving(*_):
            return b"\x08\x02"

        if given != f"Bearer {self.token}":
            return grpc.unary_unary_rpc_method_handler(refuse)
        if "Health" in details.method and self.state.get("draining"):
            return grpc.unary_unary_rpc_method_handler(not_serving)
        return await continuation(details)


async def serve(args):
    """Serve as `runtime.serve` does, which cannot tell its port or leave out v1."""
    function = Scripted()
    gateways = [Gateway(args.token, function.state)] if args.token else []
    server = grpc.aio.server(options=OPTIONS, interceptors=gateways)
    if args.name:
        function.state["name"] = args.name
    if not args.v1beta1_only:
        grpcv1.add_FunctionRunnerServiceServicer_to_server(function, server)
    beta = runtime.BetaFunctionRunner(wrapped=function)
    grpcv1beta1.add_FunctionRunnerServiceServicer_to_server(beta, server)

    if args.insecure:
        port = server.add_insecure_port(args.address)
    elif args.token:
        folder = pathlib.Path(args.tls_certs_dir)
        pair = [(folder / name).read_bytes() for name in ("tls.key", "tls.crt")]
        port = server.add_secure_port(args.address, grpc.ssl_server_credentials([pair]))
    else:
        credentials = runtime.load_credentials(args.tls_certs_dir)
        port = server.add_secure_port(args.address, credentials)
    await server.start()
    print(f"{args.address.rpartition(':')[0]}:{port}", flush=True)
    await asyncio.to_thread(sys.stdin.read)
    await server.stop(grace=None)


def main():
    """Parse the flags and serve."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--address", default="127.0.0.1:0", help="HOST:PORT to bind")
    parser.add_argument("--v1beta1-only", action="store_true", help="do not serve v1")
    parser.add_argument("--token", help="ask for this, and for no client certificate")
    parser.add_argument("--name", help='what scripts find in state["name"]')
    transport = parser.add_mutually_exclusive_group(required=True)
    transport.add_argument("--insecure", action="store_true", help="use plain text")
    transport.add_argument("--tls-certs-dir", help="has tls.crt, tls.key and ca.crt")
    asyncio.run(serve(parser.parse_args()))


if __name__ == "__main__":
    main()
