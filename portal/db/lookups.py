from typing import Any
from uuid import UUID

from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import EmptyResultSet
from django.db.models import BigAutoField, ForeignKey, Func, Lookup, TextField, UUIDField


class AnyOf(Lookup):
    """`field__any=values` is `field__in` as one array parameter, which is far cheaper for long lists."""

    lookup_name = "any"
    prepare_rhs = False
    template = "{column} = ANY(%s::{kind}[])"

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        column, parameters = self.process_lhs(compiler, connection)
        array = "{" + ",".join([each.hex if isinstance(each, UUID) else str(each) for each in self.rhs]) + "}"
        if array == "{}":
            # In an OR, PostgreSQL would take any partial index for it, and then test every row in full.
            raise EmptyResultSet
        kind = self.lhs.output_field.cast_db_type(connection)
        return self.template.format(column=column, kind=kind), (*parameters, array)


class AnyByIndex(AnyOf):
    """For values of which few are in any row. The planner would expect the average, and read the table."""

    lookup_name = "any_by_index"
    # It cannot look into a subquery, and takes that to give ten values.
    template = "{column} = ANY((SELECT %s::{kind}[])::{kind}[])"


class Words(Func):
    """The words in some texts or JSON values, in lower case. Its indexes must be rebuilt if it changes."""

    # In JSON a line break is written with a letter, which is no part of the word after it.
    # An index refuses very long words, so those are left out.
    _between = r"(\\.|[^[:alnum:]\\]|[[:alnum:]]{64,})+"
    template = f"array_remove(regexp_split_to_array(lower(%(expressions)s::text), '{_between}'), '')"
    arg_joiner = "::text || "
    output_field = ArrayField(TextField())


def register() -> None:
    # Only types whose text needs no quoting inside an array.
    for field in (BigAutoField, ForeignKey, UUIDField):
        field.register_lookup(AnyOf)
    UUIDField.register_lookup(AnyByIndex)
