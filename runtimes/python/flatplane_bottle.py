"""What handlers use of bottle, which Kubeless's server was built on.

This is also what `import bottle` finds, unless the function installs the real one.
"""

from __future__ import annotations

import base64
import email.parser
import email.policy
import io
import json
import os
import re
import shutil
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from email.message import Message
from functools import cached_property
from http.cookies import SimpleCookie
from typing import IO, Any, NoReturn
from urllib.parse import SplitResult, parse_qsl, quote


class FormsDict(Mapping[str, Any]):
    """Keeps every value of a key, and answers with the last."""

    def __init__(self, pairs: Iterable[tuple[str, Any]] = ()) -> None:
        self.dict: dict[str, list[Any]] = {}
        for key, value in pairs:
            self.dict.setdefault(key, []).append(value)

    def __getitem__(self, key: str) -> Any:
        return self.dict[key][-1]

    def __iter__(self) -> Iterator[str]:
        return iter(self.dict)

    def __len__(self) -> int:
        return len(self.dict)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self.get(name, "")

    def get(
        self,
        key: str,
        default: Any = None,
        index: int = -1,
        type: Callable[[Any], Any] | None = None,
    ) -> Any:
        try:
            value = self.dict[key][index]
            return type(value) if type else value
        except (LookupError, ValueError, TypeError):
            return default

    def getall(self, key: str) -> list[Any]:
        return self.dict.get(key, [])

    def allitems(self) -> list[tuple[str, Any]]:
        return [(key, value) for key, values in self.dict.items() for value in values]

    def decode(self) -> FormsDict:
        return self

    getone = getunicode = get
    getlist = getall


class Headers(dict[str, str]):
    """Finds a header whatever the case of its name."""

    @staticmethod
    def key(name: object) -> str:
        return str(name).replace("_", "-").title()

    def __getitem__(self, name: str) -> str:
        return super().__getitem__(self.key(name))

    def __setitem__(self, name: str, value: object) -> None:
        super().__setitem__(self.key(name), str(value))

    def __contains__(self, name: object) -> bool:
        return super().__contains__(self.key(name))

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(self.key(name), default)


class FileUpload:
    def __init__(self, name: str, filename: str, content: bytes, part: Message) -> None:
        self.name, self.raw_filename, self.file = name, filename, io.BytesIO(content)
        self.headers = Headers({Headers.key(k): str(v) for k, v in part.items()})
        self.content_type = self.headers.get("Content-Type", "")

    @property
    def filename(self) -> str:
        """The client's name for the file, made safe to use as a path."""
        name = unicodedata.normalize("NFKD", re.split(r"[/\\]", self.raw_filename)[-1])
        name = re.sub(r"[^\w.\s-]", "", name, flags=re.ASCII).strip()
        return re.sub(r"[-\s]+", "-", name).strip(".-")[:255] or "empty"

    def save(self, destination: str | IO[bytes], overwrite: bool = False) -> None:
        if isinstance(destination, (str, os.PathLike)):
            if os.path.isdir(destination):
                destination = os.path.join(destination, self.filename)
            with open(destination, "wb" if overwrite else "xb") as target:
                self.save(target)
        else:
            position = self.file.tell()
            shutil.copyfileobj(self.file, destination)
            self.file.seek(position)


class Request:
    def __init__(self, environ: dict[str, str], body: bytes) -> None:
        self.environ, self._body = environ, body
        self.method = environ["REQUEST_METHOD"]
        self.path = environ["PATH_INFO"].encode("latin1").decode(errors="replace")
        self.fullpath = self.path
        self.query_string = environ["QUERY_STRING"]
        self.content_type = environ.get("CONTENT_TYPE", "").lower()
        self.content_length = len(body) if "CONTENT_LENGTH" in environ else -1
        self.headers = Headers()
        for key, value in environ.items():
            if key.startswith(("HTTP_", "CONTENT_")):
                self.headers[key.removeprefix("HTTP_")] = value

    def __repr__(self) -> str:
        return f"<Request: {self.method} {self.url}>"

    def __getitem__(self, key: str) -> str:
        return self.environ[key]

    def get(self, key: str, default: Any = None) -> Any:
        return self.environ.get(key, default)

    def get_header(self, name: str, default: Any = None) -> Any:
        return self.headers.get(name, default)

    def get_cookie(self, key: str, default: Any = None) -> Any:
        return self.cookies.get(key) or default

    @property
    def body(self) -> IO[bytes]:
        return io.BytesIO(self._body)

    @cached_property
    def json(self) -> Any:
        kind = self.content_type.partition(";")[0]
        if kind not in ("application/json", "application/json-rpc") or not self._body:
            return None
        try:
            return json.loads(self._body)
        except ValueError:
            raise HTTPError(400, "Invalid JSON") from None

    @cached_property
    def query(self) -> FormsDict:
        return FormsDict(parse_qsl(self.query_string, keep_blank_values=True))

    @property
    def GET(self) -> FormsDict:
        return self.query

    @cached_property
    def POST(self) -> FormsDict:
        if self.content_type.startswith("multipart/"):
            return FormsDict(self._parts())
        text = self._body.decode(errors="replace")
        return FormsDict(parse_qsl(text, keep_blank_values=True))

    def _parts(self) -> Iterator[tuple[str, str | FileUpload]]:
        parser = email.parser.HeaderParser(policy=email.policy.HTTP)
        outer = parser.parsestr(f"Content-Type: {self.environ['CONTENT_TYPE']}")
        if not (boundary := outer.get_boundary()):
            raise HTTPError(400, "The multipart body has no boundary")
        for raw in (b"\r\n" + self._body).split(f"\r\n--{boundary}".encode())[1:-1]:
            head, _, content = raw.partition(b"\r\n\r\n")
            part = parser.parsestr(head.decode(errors="replace").lstrip())
            name = str(part.get_param("name", "", "content-disposition"))
            if filename := part.get_filename():
                yield name, FileUpload(name, filename, content, part)
            else:
                yield name, content.decode(errors="replace")

    @cached_property
    def forms(self) -> FormsDict:
        return FormsDict(p for p in self.POST.allitems() if isinstance(p[1], str))

    @cached_property
    def files(self) -> FormsDict:
        return FormsDict(p for p in self.POST.allitems() if not isinstance(p[1], str))

    @cached_property
    def params(self) -> FormsDict:
        return FormsDict(self.query.allitems() + self.forms.allitems())

    @cached_property
    def cookies(self) -> FormsDict:
        jar = SimpleCookie(self.get_header("Cookie", ""))
        return FormsDict((name, morsel.value) for name, morsel in jar.items())

    @property
    def urlparts(self) -> SplitResult:
        scheme = self.get_header("X-Forwarded-Proto", "http")
        host = self.get_header("X-Forwarded-Host") or self.get_header("Host", "")
        return SplitResult(scheme, host, quote(self.path), self.query_string, "")

    @property
    def url(self) -> str:
        return self.urlparts.geturl()

    @property
    def remote_route(self) -> list[str]:
        route = self.get_header("X-Forwarded-For") or self.environ["REMOTE_ADDR"]
        return [address.strip() for address in route.split(",")]

    @property
    def remote_addr(self) -> str:
        return self.remote_route[0]

    @property
    def is_xhr(self) -> bool:
        return bool(self.get_header("X-Requested-With", "").lower() == "xmlhttprequest")

    @property
    def auth(self) -> tuple[str, str] | None:
        try:
            scheme, encoded = self.get_header("Authorization", "").split()
            user, password = base64.b64decode(encoded).decode().split(":", 1)
        except ValueError:
            return None
        return (user, password) if scheme.lower() == "basic" else None


class HTTPResponse(Exception):
    """A response with its status and headers, to return or to raise."""

    def __init__(
        self, body: Any = "", status: Any = None, headers: Any = None, **more: object
    ) -> None:
        self.body, self.status = body, status or 200
        self.headers = Headers()
        self._added: list[tuple[str, str]] = []
        pairs = headers.items() if isinstance(headers, Mapping) else headers or ()
        for name, value in (*pairs, *more.items()):
            self.add_header(name, value)

    @property
    def status_code(self) -> int:
        return int(
            self.status.split()[0] if isinstance(self.status, str) else self.status
        )

    @property
    def content_type(self) -> str:
        return str(self.headers.get("Content-Type", ""))

    @content_type.setter
    def content_type(self, value: str) -> None:
        self.set_header("Content-Type", value)

    @property
    def headerlist(self) -> list[tuple[str, str]]:
        pairs = (*self.headers.items(), *self._added)
        return [(name, value.encode().decode("latin1")) for name, value in pairs]

    def set_header(self, name: str, value: object) -> None:
        self._added = [pair for pair in self._added if pair[0] != Headers.key(name)]
        self.headers[name] = str(value)

    def add_header(self, name: str, value: object) -> None:
        if name in self.headers:
            self._added.append((Headers.key(name), str(value)))
        else:
            self.set_header(name, value)

    def set_cookie(self, name: str, value: str, **options: object) -> None:
        jar = SimpleCookie({name: value})
        for option, setting in options.items():
            jar[name][option.replace("_", "-")] = setting
        self.add_header("Set-Cookie", jar[name].OutputString())


class HTTPError(HTTPResponse):
    def __init__(self, status: Any = 500, body: Any = "", **more: object) -> None:
        super().__init__(body, status, **more)
        # Bottle escapes the text into a page. It may quote the request.
        if "Content-Type" not in self.headers and isinstance(body, str):
            self.content_type = "text/plain; charset=utf-8"


def abort(code: int = 500, text: str = "Unknown Error.") -> NoReturn:
    raise HTTPError(code, text)


def redirect(url: str, code: int = 303) -> NoReturn:
    raise HTTPResponse(status=code, Location=url)
