from typing import Any
from uuid import UUID

from django.db.models import BigAutoField, ForeignKey, Lookup, UUIDField


class AnyOf(Lookup):
    """`field__any=values` is `field__in` as one array parameter, which is far cheaper for long lists."""

    lookup_name = "any"
    prepare_rhs = False

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        column, parameters = self.process_lhs(compiler, connection)
        array = "{" + ",".join([each.hex if isinstance(each, UUID) else str(each) for each in self.rhs]) + "}"
        return f"{column} = ANY(%s::{self.lhs.output_field.cast_db_type(connection)}[])", (*parameters, array)


def register() -> None:
    # Only types whose text needs no quoting inside an array.
    for field in (BigAutoField, ForeignKey, UUIDField):
        field.register_lookup(AnyOf)
