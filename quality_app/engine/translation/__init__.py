"""GoogleSQL as DuckDB SQL that means the same. What has no sure translation is refused."""

from quality_app.engine.translation import arrays, casts, operators, text, times  # noqa: F401
from quality_app.engine.translation.rewriter import ERROR_MARK, translated

__all__ = ["ERROR_MARK", "translated"]
