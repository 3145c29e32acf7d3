"""DPC-NGMM, exact without the matrix of all geodesics. `docs/ngmm.md` has the definition."""

from gpudpc.methods.ngmm.analysis import Analysis
from gpudpc.methods.ngmm.steps import analyse, bytes_per_point, cut

__all__ = ["Analysis", "analyse", "bytes_per_point", "cut"]
