"""The ways in: `tdaxai lab`, and the gallery as a Voilà app."""

import shutil
import sys
from pathlib import Path

import lab
from playwright.sync_api import expect

GALLERY = Path(__file__).parents[2] / "notebooks/09_gallery.ipynb"


def test_the_lab_command_opens_the_quick_start_behind_a_token(browser, tmp_path):
    port = lab.free_port()
    base = f"http://127.0.0.1:{port}"
    command = [Path(sys.executable).parent / "tdaxai", "lab", "--no-browser", f"--port={port}"]
    with lab.server(command, tmp_path, port), lab.new_page(browser) as page:
        assert page.request.get(f"{base}/api/contents").status == 403
        page.goto(f"{base}/?token={lab.token_of(tmp_path)}")
        expect(page.get_by_role("heading", name="1. Quick start")).to_be_visible()


def test_the_gallery_shows_four_live_explorers_and_no_code(browser, tmp_path):
    port = lab.free_port()
    base = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "voila", shutil.copy(GALLERY, tmp_path), "--no-browser"]
    command += ["--Voila.ip=127.0.0.1", f"--port={port}", "--token=gallery"]
    with lab.server(command, tmp_path, port), lab.new_page(browser) as page:
        page.goto(f"{base}/?token=gallery")
        expect(page.locator(".tdaxai")).to_have_count(4, timeout=180_000)
        assert "tx.widgets" not in page.inner_text("body")
        diagram = page.locator(".tdaxai").nth(1)
        diagram.get_by_label("Model").select_option(label="forest")
        expect(diagram.locator(".tdaxai-headline")).to_contain_text("exact (trees)")
