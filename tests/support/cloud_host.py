"""A loopback mock of Community Cloud: a reverse proxy with a path prefix, and a host page with a sandboxed frame."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from tests.support.harness import Server

PATH_PREFIX = "/~/+/"
FRAME_NAME = "app"

# The frame fills the viewport, so that its pixel coordinates are the host page's.
HOST_PAGE = f"""<!doctype html>
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<iframe name="{FRAME_NAME}" style="position: fixed; inset: 0; width: 100%; height: 100%; border: 0"
  sandbox="allow-downloads allow-forms allow-modals allow-popups allow-same-origin allow-scripts"
  allow="clipboard-read; clipboard-write"></iframe>
<script>
  const frame = document.querySelector("iframe");
  frame.src = "{PATH_PREFIX}" + location.pathname.slice(1) + location.search;
  addEventListener("message", ({{ source, data }}) => {{
    if (source !== frame.contentWindow) return;
    const url = new URL(location);
    if (data.type === "SET_QUERY_PARAM") url.search = data.queryParams;
    if (data.type === "SET_CURRENT_PAGE_NAME") url.pathname = data.currentPageName;
    if (data.type === "SET_PAGE_TITLE") document.title = data.title;
    if (url.href !== location.href) history.replaceState(null, "", url);
  }});
</script>""".encode()


class CloudHost(ThreadingHTTPServer):
    """Forwards `PATH_PREFIX` to `app_server`, and serves the host page at every other path.

    While `supports_ranges` is False, Range headers are dropped, so a range request gets the whole file with status 200.
    """

    request_queue_size = 128

    def __init__(self, app_server: Server, supports_ranges: bool) -> None:
        super().__init__(("127.0.0.1", 0), _RequestHandler)
        self.app_server, self.supports_ranges = app_server, supports_ranges

    def get_url(self, path: str = "") -> str:
        """Return the URL of the host page that frames the app's `path`, which may have a query."""
        return f"http://127.0.0.1:{self.server_port}/{path}"

    def read_log(self) -> str:
        return self.app_server.read_log()


class _RequestHandler(BaseHTTPRequestHandler):
    server: CloudHost
    rbufsize = 0  # The request body must stay in the socket, from which it is copied.
    disable_nagle_algorithm = True

    def handle_request(self) -> None:
        with suppress(ConnectionError):
            if self.path.startswith(PATH_PREFIX):
                self._forward_request()
            else:
                self._send_host_page()

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = do_OPTIONS = handle_request

    def log_message(self, format: str, *args: object) -> None:
        """Disable the access log."""

    def _send_host_page(self) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        self.wfile.write(HOST_PAGE)

    def _forward_request(self) -> None:
        """Send the rewritten request head, then copy bytes both ways. A connection carries one request or WebSocket."""
        if not self.server.supports_ranges:
            del self.headers["Range"]
        if "Upgrade" not in self.headers:
            del self.headers["Connection"]
            self.headers["Connection"] = "close"
        lines = [f"{self.command} /{self.path.removeprefix(PATH_PREFIX)} HTTP/1.1"]
        lines += [f"{name}: {value}" for name, value in self.headers.items()]
        with socket.create_connection(("127.0.0.1", self.server.app_server.port)) as upstream:
            upstream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            upstream.sendall("\r\n".join([*lines, "", ""]).encode("latin-1"))
            request_thread = Thread(target=_copy_stream, args=(self.connection, upstream), daemon=True)
            request_thread.start()
            _copy_stream(upstream, self.connection)
            request_thread.join()


def _copy_stream(source: socket.socket, destination: socket.socket) -> None:
    """Copy bytes until `source` closes, then shut `destination` down, which ends the copy in the other direction."""
    with suppress(OSError):
        while chunk := source.recv(1 << 16):
            destination.sendall(chunk)
    with suppress(OSError):
        destination.shutdown(socket.SHUT_RDWR)


@contextmanager
def start_cloud_host(app_server: Server, supports_ranges: bool = True) -> Iterator[CloudHost]:
    with CloudHost(app_server, supports_ranges) as host:
        Thread(target=host.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True).start()
        try:
            yield host
        finally:
            host.shutdown()
