import functools

import lab
import pytest
from playwright.sync_api import expect

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if lab.find_chromium() is None:
        pytest.skip("Browser tests need Chromium on PATH, such as Debian's package chromium.")
    with lab.chromium() as opened:
        yield opened


@pytest.fixture(scope="module")
def notebook(browser, tmp_path_factory):
    """Opens cells in JupyterLab, and runs them."""
    with lab.jupyterlab(tmp_path_factory.mktemp("lab")) as open_notebook:
        yield functools.partial(open_notebook, browser)
