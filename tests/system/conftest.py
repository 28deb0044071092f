"""Fixtures of the system tests.

A test that names `target`, `broker` or `start` runs once for each target. `-k serve`, `-k x86_64` and
`-k aarch64` pick among them.
"""

import contextlib
import resource
import signal

import pytest

pytest.register_assert_rewrite("harness")

from harness import DEFAULT_TARGETS, Broker, Folder, Process  # noqa: E402

REPORTED_LINES = 60


def pytest_configure():
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    # A shell starts a background job with SIGINT ignored, and every program that a test interrupts would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_generate_tests(metafunc):
    if "target" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("targets")
        metafunc.parametrize("target", marker.args if marker else DEFAULT_TARGETS, ids=str, indirect=True)


def pytest_runtest_logstart():
    Process.forget_ended()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.failed:
        report.sections += [(f"output of {process}", process.tail(REPORTED_LINES)) for process in Process.started]


@pytest.fixture(scope="module")
def target(request):
    """A fixture, since pytest 7 does not group tests by a plain parameter, and would boot a guest for each test."""
    return request.param


@pytest.fixture
def folder(tmp_path):
    """A fresh folder from `keelmq init`, with free ports."""
    return Folder(tmp_path / "broker")


@pytest.fixture(scope="module")
def shared_folder(request, tmp_path_factory):
    """The folder of `broker`, with the module's SETTINGS. A module overrides this to add users or certificates."""
    return Folder(tmp_path_factory.mktemp("shared") / "broker", getattr(request.module, "SETTINGS", ""))


@pytest.fixture(scope="module")
def shared_broker(target, shared_folder):
    with Broker.start(target, shared_folder) as running:
        yield running


@pytest.fixture
def broker(shared_broker):
    """The broker that a module's tests share. Its log is searched from the test's start, and its clients are
    closed at the test's end."""
    shared_broker.skip_output()
    yield shared_broker
    shared_broker.close_clients()
    shared_broker.check_running()


@pytest.fixture
def start(target, folder):
    """start(settings, **options) gives the test a broker of its own, on `folder`. See Broker.start."""
    with contextlib.ExitStack() as brokers:
        def start_broker(settings="", **options):
            folder.configure(settings)
            return brokers.enter_context(Broker.start(target, folder, **options))

        yield start_broker
