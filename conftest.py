"""Options for all tests, docstrings and notebooks."""

import pytest


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="count a skipped test as a failure")
    parser.addoption("--newest", action="store_true", help="also run the tests in tests/newest")


def pytest_ignore_collect(collection_path, config):
    # Those tests need releases of the libraries that the oldest supported Python does not get.
    if collection_path == config.rootpath / "tests" / "newest" and not config.getoption("--newest"):
        return True
    return None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome = "failed"
    return report


def pytest_collectstart(collector):
    # Progress bars and the word on compiling come and go with the machine's speed.
    if collector.path.suffix == ".ipynb" and hasattr(collector, "skip_compare"):
        collector.skip_compare += ("stderr",)
