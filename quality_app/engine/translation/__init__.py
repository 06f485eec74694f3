"""GoogleSQL as DuckDB SQL that means the same. What has no sure translation is refused."""

from quality_app.engine.translation import (  # noqa: F401
    aggregates,
    arithmetic,
    arrays,
    casts,
    json_values,
    operators,
    printf,
    text,
    time_formats,
    times,
)
from quality_app.engine.translation.rewriter import ERROR_MARK, translated

__all__ = ["ERROR_MARK", "translated"]
