"""A real Jupyter server and a real Chromium, for browser tests, benchmarks and screenshots."""

import contextlib
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import nbformat
from playwright.sync_api import sync_playwright

FLAGS = "background-networking component-update sync quic"
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "notebook-extension/tracker": {"windowingMode": "none"},
}


def find_chromium():
    return shutil.which("chromium") or shutil.which("chromium-browser")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def jupyter_environment(home):
    """Variables that keep a server away from the user's own Jupyter folders."""
    for name, values in SETTINGS.items():
        path = home / "config/lab/user-settings/@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    folders = {f"JUPYTER_{n.upper()}_DIR": str(home / n) for n in ("config", "data", "runtime")}
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return os.environ | folders | {"IPYTHONDIR": str(home / "ipython"), "PATH": path}


@contextlib.contextmanager
def server(command, folder, port):
    """Run a command in a folder until it listens on a loopback port, and stop it afterwards."""
    log = folder / ".server.log"
    with log.open("w") as output:
        environment = jupyter_environment(folder / ".jupyter")
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=output, stderr=output
        )
    try:
        while True:
            assert process.poll() is None, log.read_text()
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.2)
        yield
    finally:
        process.terminate()
        process.wait()


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        flags = [f"--disable-{flag}" for flag in FLAGS.split()] + ["--no-first-run"]
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=flags)
        yield browser
        browser.close()


@contextlib.contextmanager
def new_page(browser, width=1366, height=768, **options):
    """A page that fails on any JavaScript error."""
    page, errors = browser.new_page(viewport={"width": width, "height": height}, **options), []
    page.on("pageerror", lambda error: errors.append(error.stack))
    page.set_default_timeout(180_000)
    yield page
    page.close()
    assert not errors, errors


@contextlib.contextmanager
def jupyterlab(folder):
    """Yield a function that opens a notebook, or a list of cells, and runs it."""
    port, token = free_port(), secrets.token_hex()
    base = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", f"--port={port}"]
    command += ["--ip=127.0.0.1", f"--IdentityProvider.token={token}"]
    command += ["--LabApp.expose_app_in_browser=True", "--LabApp.extension_manager=readonly"]

    @contextlib.contextmanager
    def notebook(browser, source, theme="Light", **options):
        name = f"{secrets.token_hex(4)}.ipynb"
        if isinstance(source, Path):
            shutil.copy(source, folder / name)
        else:
            cells = [nbformat.v4.new_code_cell(cell) for cell in source]
            kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
            nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), folder / name)
        with new_page(browser, **options) as page:
            page.goto(f"{base}/lab/workspaces/w{name[:8]}/tree/{name}?token={token}")
            page.wait_for_function(
                "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
                "?.connectionStatus === 'connected'"
            )
            command_in(page, "apputils:change-theme", theme=f"JupyterLab {theme}")
            page.wait_for_selector("#jupyterlab-splash", state="detached")
            page.started = time.monotonic()
            command_in(page, "notebook:run-all-cells")
            yield page
            assert not page.locator("[data-mime-type='application/vnd.jupyter.error']").count()
            page.evaluate("jupyterapp.serviceManager.sessions.shutdownAll()")

    with server(command, folder, port):
        yield notebook


def command_in(page, name, **arguments):
    page.evaluate(
        "([name, args]) => { jupyterapp.commands.execute(name, args) }", [name, arguments]
    )


def panel(view, title):
    """A view's panel, by its title."""
    return view.locator(f".tdaxai-panel:has(.tdaxai-title b:text-is('{title}'))")


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def dots(view, title):
    """The markers of a panel, bottom layer first."""
    return panel(view, title).locator(".object_grp:has(.dot)")


def drag(page, start, dx, dy, steps=8):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(start[0] + dx, start[1] + dy, steps=steps)
    page.mouse.up()


def token_of(folder):
    """The token that the server in a folder made up."""
    [info] = folder.glob(".jupyter/runtime/jpserver-*.json")
    return json.loads(info.read_text())["token"]
