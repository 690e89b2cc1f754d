#!/bin/sh
# Print the path of an installed interpreter of the first available VERSION.
#
# Usage: find_python.sh VERSION...     (major.minor, in order of preference)

# Intel Macs have numba only up to Python 3.13. The interpreter reports its own architecture,
# which under Rosetta differs from the machine's. Debian packages ensurepip separately.
check_source='
import ensurepip, platform, sys, sysconfig, venv
assert "%d.%d" % sys.version_info[:2] == sys.argv[1]
assert not sysconfig.get_config_var("Py_GIL_DISABLED")
assert (platform.system(), platform.machine()) != ("Darwin", "x86_64") or sys.version_info < (3, 14)
print(sys.executable)
'

for version in "$@"; do
    # A pyenv shim on PATH fails unless its version is selected, so the installations are listed too.
    for interpreter in "python$version" python3 python \
        "${PYENV_ROOT:-$HOME/.pyenv}/versions/$version"*/bin/python \
        "${UV_PYTHON_INSTALL_DIR:-$HOME/.local/share/uv/python}/cpython-$version"*/bin/python3; do
        if path=$("$interpreter" -E -c "$check_source" "$version" 2>/dev/null </dev/null); then
            printf '%s\n' "$path"
            exit 0
        fi
    done
done

cat >&2 <<END
No supported Python was found. Install one of these versions: $*.
  Download: https://www.python.org/downloads/
  Intel Macs need 3.13 or earlier, since numba has no later build for them.
  Debian and Ubuntu also need the package python3-venv.
If it is installed but not on PATH, run: make ${PYTHON_VARIABLE:-PYTHON}=/path/to/python TARGET
END
exit 1
