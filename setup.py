import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from setuptools import find_namespace_packages, setup
from setuptools.command.build_py import build_py

HERE = Path(__file__).parent
TEST_REQUIREMENTS = ["dask[distributed]", "hypothesis", "psutil", "pytest", "pytest-xdist"]


class BuildWithHelp(build_py):
    """Put the manual in the package as HTML, where F1 finds it offline."""

    def run(self) -> None:
        super().run()
        target = Path(HERE if self.editable_mode else self.build_lib, "orangecontrib/patterns/help")
        with TemporaryDirectory() as scratch:
            sphinx = [sys.executable, "-m", "sphinx", "-q", "-b", "html", "-d", scratch]
            subprocess.run([*sphinx, HERE / "doc", target], check=True)


setup(
    name="Orange3-Patterns",
    version="0.3.0",
    description="The few patterns that matter in your data: MTV, Krimp, SHrimp and Slim for Orange",
    long_description=(HERE / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="GPL-3.0-or-later",
    keywords=["orange3 add-on", "pattern mining", "itemsets", "MDL", "maximum entropy"],
    python_requires=">=3.12",  # an add-on runs on the Python inside the installers of Orange
    packages=find_namespace_packages(include=["orangecontrib.patterns*"], exclude=["*.help*"]),
    package_data={"": ["*.svg", "*.ows", "*.csv", "*.basket"]},
    include_package_data=False,
    cmdclass={"build_py": BuildWithHelp},
    install_requires=[  # the tests pass with all at their lower bounds, on PyQt5
        "AnyQt>=0.2.0",
        "chardet>=5,!=7.0.*",  # Orange cannot import 7.0, and misreads some files with 7.1
        "joblib>=1.4.2",
        "numba>=0.61",
        # The last with a wheel for Intel Macs.
        "numba<0.63; sys_platform == 'darwin' and platform_machine == 'x86_64'",
        "numpy>=1.26.4",
        "openpyxl>=3.1.3",
        "orange-canvas-core>=0.2.5",
        "orange-widget-base>=4.25",
        "orange3>=3.39",
        "pandas>=2.2.3",
        "platformdirs>=4",
        "pyqtgraph>=0.13.7",
        "scikit-learn>=1.5.1",
        "scipy>=1.13.1",
        "xlsxwriter",
    ],
    extras_require={
        "qt": ["PyQt6", "PyQt6-WebEngine"],
        "dask": ["dask[distributed]"],
        "test": TEST_REQUIREMENTS,
        "dev": [*TEST_REQUIREMENTS, "build", "matplotlib", "mypy", "myst-parser", "ruff", "sphinx"],
    },
    entry_points={
        "orange3.addon": ["patterns = orangecontrib.patterns"],
        "orange.widgets": ["Pattern Summaries = orangecontrib.patterns.widgets"],
        "orange.widgets.tutorials": ["patterns = orangecontrib.patterns.tutorials"],
        "orange.canvas.help": ["html-index = orangecontrib.patterns.widgets:WIDGET_HELP_PATH"],
    },
)
