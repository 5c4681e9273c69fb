"""Serving the viewer with Solara, with all of its external requests disabled."""

import gc
import importlib.metadata
import ipaddress
import os
import socket
import sys
import threading
import warnings
import webbrowser
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, NamedTuple, override
from urllib.parse import urlsplit

from abm_swim.errors import InputError
from abm_swim.viewer.reloading import load_current_scenario
from abm_swim.viewer.uploads import remove_all_uploads

if TYPE_CHECKING:
    from starlette.types import ASGIApp, Receive, Scope, Send

SOLARA_SETTINGS = {
    "SOLARA_APP": "abm_swim.viewer.page",
    "SOLARA_MODE": "production",  # development mode reports to solara.dev
    "SOLARA_TELEMETRY_MIXPANEL_ENABLE": "false",
    "SOLARA_TELEMETRY_SERVER_USER_ID": "none",
    "SOLARA_ASSETS_PROXY": "true",  # scripts come from solara-assets, not from a CDN
    "SOLARA_ASSETS_FONTAWESOME_ENABLED": "false",
    "SOLARA_KERNEL_CULL_TIMEOUT": "1h",  # for a tab that disconnected without closing
    "SOLARA_THEME_LOADER": "plain",
    "SOLARA_THEME_SHOW_BANNER": "false",
    "SOLARA_THEME_TITLE": "abm_swim",
    "SOLARA_SERVER_HTTP_GZIP": "false",
}
ASSET_PREFIX = "/_solara/cdn/"
# With Python's default of 5 ms, a busy thread delays each chunk that the event loop sends.
THREAD_SWITCH_SECONDS = 0.0005


class ViewerArguments(NamedTuple):
    """The arguments of each new tab's `Viewer`."""

    source: str
    values: dict[str, str]
    is_local: bool


viewer_arguments = ViewerArguments("", {}, is_local=False)  # `serve` sets them


def serve(scenario: str, values: dict[str, str], host: str, port: int, open_page: bool) -> None:
    """Serve the page until Ctrl-C."""
    global viewer_arguments
    with create_listener(host, port) as listener:
        loaded = load_current_scenario(scenario)
        fields = loaded.Parameters.model_fields
        if all(name in values for name, field in fields.items() if field.is_required()):
            loaded.parameters(**values)  # otherwise the page asks for the missing values
        address, port = listener.getsockname()[:2]
        is_local = ipaddress.ip_address(address).is_loopback
        viewer_arguments = ViewerArguments(loaded.name, values, is_local)
        for name in [name for name in os.environ if name.upper().startswith("SOLARA_")]:
            del os.environ[name]
        (asset_directory,) = _find_data_directories("solara-assets", "solara/cdn")
        os.environ.update(
            SOLARA_SETTINGS,
            SOLARA_ASSETS_PROXY_CACHE_DIR=asset_directory,
            JUPYTER_PATH=os.pathsep.join(_find_data_directories("anywidget", "share/jupyter")),
            JUPYTER_CONFIG_PATH=os.pathsep.join(_find_data_directories("anywidget", "etc/jupyter")),
        )
        warnings.filterwarnings("ignore", "Cookies with samesite")  # advice on embedding the page
        gc.disable()  # until `_import_widget` ends: imports create many objects, but no garbage

        import uvicorn
        from solara.server import starlette

        host_names = {host, address, "localhost"} if is_local else None
        app = restrict_requests(starlette.app, Path(asset_directory), host_names)
        if ipaddress.ip_address(address).is_unspecified:
            address = "localhost"
        url = f"http://{f'[{address}]' if ':' in address else address}:{port}"
        print(f"The viewer is at {url} (Ctrl-C stops it)", flush=True)
        if open_page:
            webbrowser.open(url)

        class Server(uvicorn.Server):
            @override
            def handle_exit(self, sig: int, frame: FrameType | None) -> None:
                # There is nothing to save, and Solara's own shutdown can hang on a busy tab.
                remove_all_uploads()
                os._exit(128 + sig)

        sys.setswitchinterval(THREAD_SWITCH_SECONDS)
        threading.Thread(target=_import_widget, daemon=True).start()
        Server(uvicorn.Config(app, log_level="warning", ws_per_message_deflate=False)).run(
            [listener]
        )


def _import_widget() -> None:
    """Import the simulation's modules, while the browser loads Solara's scripts."""
    try:
        importlib.import_module("abm_swim.viewer.widget")
    finally:
        gc.freeze()
        gc.enable()


def _find_data_directories(package: str, pattern: str) -> set[str]:
    """Return a package's data directories. Solara assumes `sys.prefix`, which uv can change."""
    files = importlib.metadata.files(package) or ()
    directories = {directory for file in files for directory in Path(file.locate()).parents}
    return {str(directory.resolve()) for directory in directories if directory.match(pattern)}


def create_listener(host: str, port: int) -> socket.socket:
    """Create a socket that queues connections at once, so that the browser can be opened.

    Returns:
        The listening socket.

    Raises:
        InputError: `host` or `port` is invalid or unavailable.
    """
    if not host.strip() or not 0 <= port <= 65535:
        raise InputError(f"Cannot listen on {host!r}, port {port}. Name a host, and 0 to 65535.")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise InputError(
            f"Cannot listen on {host}, port {port}: {cause}. Pass --port 0 for any free port, "
            "or another --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each frame waits 40 ms
    return listener


def restrict_requests(app: ASGIApp, asset_directory: Path, host_names: set[str] | None) -> ASGIApp:
    """Reject cross-origin requests, and those for assets that Solara would fetch from a CDN.

    Args:
        app: The application to wrap.
        asset_directory: The directory of the installed assets.
        host_names: The accepted values of the Host header; None accepts any.

    Returns:
        The wrapped application.
    """

    def is_allowed(scope: Scope) -> bool:
        headers = {key: value.decode("latin-1") for key, value in scope["headers"]}
        host, (_, is_asset, asset) = headers.get(b"host", ""), scope["path"].partition(ASSET_PREFIX)
        return (
            (host_names is None or urlsplit(f"//{host}").hostname in host_names)
            and urlsplit(headers.get(b"origin", f"//{host}")).netloc == host
            and (not is_asset or (asset_directory / asset).is_file())
        )

    async def filter_request(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or is_allowed(scope):
            await app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await send({"type": "http.response.start", "status": 403})
            await send({"type": "http.response.body", "body": b"Forbidden"})

    return filter_request
