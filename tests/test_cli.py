import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tdaxai import cli

ROOT = Path(__file__).parents[1]


def test_copying_again_keeps_edits_and_restores_what_is_missing(tmp_path):
    cli.copy_tutorials(tmp_path)
    (tmp_path / cli.QUICK_START).write_text("my edits")
    (tmp_path / "00_index.ipynb").unlink()
    cli.copy_tutorials(tmp_path)
    assert (tmp_path / cli.QUICK_START).read_text() == "my edits"
    assert (tmp_path / "00_index.ipynb").stat().st_size


def test_a_folder_that_cannot_be_made_is_a_message(tmp_path, capsys):
    (tmp_path / "file").touch()
    with pytest.raises(SystemExit):
        cli.main(["lab", "--folder", str(tmp_path / "file")])
    assert "Choose another --folder" in capsys.readouterr().err


def test_the_wheel_works_with_nowhere_to_cache(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)
    # Files in place of numba's folders stop even root from writing there.
    for package in tmp_path.glob("tdaxai/**/__init__.py"):
        (package.parent / "__pycache__").touch()
    (tmp_path / "home").touch()
    code = """
import pathlib, tdaxai, tdaxai.cli, tdaxai.widgets
assert pathlib.Path(tdaxai.__file__).parent.parent == pathlib.Path.cwd()
tdaxai.cli.copy_tutorials(pathlib.Path("copies"))
print(tdaxai.widgets.LandscapeGame([(1, 5), (2, 6)], position=2.5).explanation.values)
"""
    options = {"cwd": tmp_path, "env": {"HOME": tmp_path / "home"}, "text": True}
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, **options)
    assert run.stdout == "[1.25 0.25]\n", run.stderr
    assert run.stderr.count("tdaxai is compiling") == 1
    assert (tmp_path / "copies" / cli.QUICK_START).exists()
