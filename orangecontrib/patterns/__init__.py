"""The few patterns that matter in a data set."""

from . import stored, synthetic
from .analysis.classification.krimp import KrimpLearner
from .analysis.contrast.compare_groups import compare_groups
from .analysis.scoring.apply_summary import PatternFeatures, apply_summary
from .exceptions import DataError
from .io import read_baskets
from .miners.codetable import Krimp, SHrimp, Slim
from .miners.mtv import MTV
from .summaries.codetable import CodeTableSummary

__all__ = ["MTV", "CodeTableSummary", "DataError", "Krimp", "KrimpLearner", "PatternFeatures"]
__all__ += ["SHrimp", "Slim", "apply_summary", "compare_groups", "read_baskets"]
__all__ += ["stored", "synthetic"]

stored.register_version_1_modules()
