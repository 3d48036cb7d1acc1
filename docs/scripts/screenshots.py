"""Take the README's and the manual's pictures in real JupyterLab. Needs Chromium on PATH."""

import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
VIEWS = {
    "diagram": "DiagramExplorer(selected=1, race=True, model='linear', n_samples=1000)",
    "game": "LandscapeGame()",
    "topshap": "TopShapExplorer()",
    "paths": "PathExplorer(n_uniform=200)",
}


def main(theme="Light", folder=ROOT / "docs/images"):
    sys.path.insert(0, str(ROOT / "tests"))
    import lab

    cells = [f"import tdaxai as tx\ntx.widgets.{view}.wait()" for view in VIEWS.values()]
    with (
        tempfile.TemporaryDirectory() as home,
        lab.jupyterlab(Path(home)) as notebook,
        lab.chromium() as browser,
        notebook(browser, cells, theme, height=1000, device_scale_factor=1.5) as page,
    ):
        page.locator(".tdaxai").nth(len(cells) - 1).wait_for()
        for index, name in enumerate(VIEWS):
            view = page.locator(".tdaxai").nth(index)
            view.scroll_into_view_if_needed()
            page.wait_for_timeout(3000)
            view.screenshot(path=Path(folder) / f"{name}.png")


if __name__ == "__main__":
    main(*sys.argv[1:])
