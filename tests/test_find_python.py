"""`make` finds a supported Python among the installed ones, or says what to install."""

import shutil
import subprocess
import sys

import pytest

from .support import ROOT_DIRECTORY

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="needs make")

MOCK_INTERPRETER_SOURCE = """#!{executable} -I
import platform, sys, sysconfig, venv
sysconfig.get_config_vars()
if "venv" in sys.argv:
    sys.exit("selected " + __file__)
sys.version_info, sys.executable = {version}, __file__
platform.system, platform.machine = lambda: {system!r}, lambda: {machine!r}
sys.argv = sys.argv[sys.argv.index("-c") + 1 :]
exec(sys.argv[0])
"""


@pytest.fixture
def home_directory(tmp_path):
    """A home directory with a copy of the build files, and a `bin` without any Python."""
    directory = tmp_path / "user name"
    shutil.copytree(ROOT_DIRECTORY / "scripts", directory / "scripts")
    for name in ("Makefile", ".python-version", "setup.py", "pyproject.toml"):
        shutil.copy(ROOT_DIRECTORY / name, directory)
    (directory / "bin").mkdir()
    for name in ("sh", "cat"):
        (directory / "bin" / name).symlink_to(shutil.which(name))
    return directory


def create_interpreter(path, minor_version, system="Linux", machine="x86_64"):
    """Write a mock interpreter to `path`. Asked for a venv, it fails and prints its path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    values = {"version": (3, minor_version, 0), "system": system, "machine": machine}
    path.write_text(MOCK_INTERPRETER_SOURCE.format(executable=sys.executable, **values))
    path.chmod(0o755)
    return path


def run_make(home_directory, *arguments):
    """Run `make` with `arguments`, and return its standard error."""
    return subprocess.run(
        [shutil.which("make"), *arguments],
        cwd=home_directory,
        env={"HOME": str(home_directory), "PATH": str(home_directory / "bin")},
        capture_output=True,
        text=True,
    ).stderr


@pytest.mark.parametrize(
    ("system", "machine", "expected_name"),
    [
        ("Linux", "x86_64", "python3.14"),
        ("Darwin", "arm64", "python3.14"),
        ("Darwin", "x86_64", "python3.13"),
    ],
)
def test_newest_supported_version_is_selected(home_directory, system, machine, expected_name):
    for minor_version in (12, 13, 14):
        path = home_directory / "bin" / f"python3.{minor_version}"
        create_interpreter(path, minor_version, system, machine)
    assert f"selected {home_directory}/bin/{expected_name}\n" in run_make(home_directory, "demo")


@pytest.mark.parametrize("name", ["bin/python3", ".pyenv/versions/3.12.1/bin/python"])
def test_interpreter_is_found_without_a_versioned_command(home_directory, name):
    (home_directory / "bin" / "python3.14").symlink_to(shutil.which("false"))  # an inactive shim
    path = create_interpreter(home_directory / name, 12)
    assert f"selected {path}\n" in run_make(home_directory, "demo")


def test_message_names_the_versions_to_install(home_directory):
    create_interpreter(home_directory / "bin" / "python3", 9)
    message = run_make(home_directory, "demo")
    assert "Install one of these versions: 3.14 3.13 3.12." in message
    assert "selected" not in message and "not found" not in message
    assert "make INSTALLER_PYTHON=" in run_make(home_directory, "test-installer")


def test_python_variable_overrides_the_search(home_directory):
    create_interpreter(home_directory / "bin" / "python3.14", 14)
    path = create_interpreter(home_directory / "bin" / "custom", 15)
    assert f"selected {path}\n" in run_make(home_directory, "demo", "PYTHON=custom")
