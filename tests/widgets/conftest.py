import pytest


@pytest.fixture
def opened():
    """Closes the views that a test passes through it."""
    views = []

    def keep(view):
        views.append(view)
        return view

    yield keep
    for view in views:
        view.close()
