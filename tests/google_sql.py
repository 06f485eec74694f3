"""Google's own SQL engine, ZetaSQL, set up as BigQuery has it. Its first start takes some 20 s."""

import atexit
import fcntl
import functools
import gc
import threading
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from unittest import mock

import pyarrow as pa

_FEATURES = """
    ANALYTIC_FUNCTIONS TABLESAMPLE GROUP_BY_ROLLUP NUMERIC_TYPE BIGNUMERIC_TYPE NAMED_ARGUMENTS JSON_TYPE
    JSON_ARRAY_FUNCTIONS JSON_VALUE_EXTRACTION_FUNCTIONS INTERVAL_TYPE WITH_ON_SUBQUERY
    SELECT_STAR_EXCEPT_REPLACE
    ORDER_BY_IN_AGGREGATE LIMIT_IN_AGGREGATE HAVING_IN_AGGREGATE NULL_HANDLING_MODIFIER_IN_ANALYTIC
    NULL_HANDLING_MODIFIER_IN_AGGREGATE FOR_SYSTEM_TIME_AS_OF CIVIL_TIME SAFE_FUNCTION_CALL WEEK_WITH_WEEKDAY
    NULLS_FIRST_LAST_IN_ORDER_BY ALLOW_DASHES_IN_TABLE_NAME CONCAT_MIXED_TYPES DECIMAL_ALIAS DATE_ARITHMETICS
    ALLOW_REGEXP_EXTRACT_OPTIONALS DATE_TIME_CONSTRUCTORS ADDITIONAL_STRING_FUNCTIONS IS_DISTINCT QUALIFY
    EXTENDED_DATE_TIME_SIGNATURES LIKE_ANY_SOME_ALL BARE_ARRAY_ACCESS ALIASES_FOR_STRING_AND_DATE_FUNCTIONS
    OPT_IN_NEW_BEHAVIOR_NOT_LIKE_ANY_SOME_ALL ENFORCE_CONDITIONAL_EVALUATION GROUP_BY_STRUCT
"""
_SCALARS = [
    (pa.types.is_boolean, "BOOL"),
    (pa.types.is_integer, "INT64"),
    (pa.types.is_floating, "DOUBLE"),
    (pa.types.is_decimal, "NUMERIC"),
    (lambda kind: pa.types.is_timestamp(kind) and kind.tz, "TIMESTAMP"),
    (pa.types.is_timestamp, "DATETIME"),
    (pa.types.is_date, "DATE"),
    (pa.types.is_time, "TIME"),
    (pa.types.is_binary, "BYTES"),
]
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class NotGoogleSql(AssertionError):
    """The statement does not pass analysis."""


class FailsOnTheValues(Exception):
    pass


@functools.cache
def engine():
    # Wasmtime complains if it is still there when Python takes its modules down.
    atexit.register(gc.collect)
    atexit.register(engine.cache_clear)
    return _Engine()


def _started():
    """The time goes into compiling WebAssembly. One process does that, and the rest use Wasmtime's cache."""
    from zetasql.core import wasm_client
    from zetasql.wasi import get_wasm_path

    caching = wasm_client.Config()
    caching.cache = True
    with Path(get_wasm_path()).open() as lock, mock.patch.object(wasm_client, "Config", lambda: caching):
        fcntl.flock(lock, fcntl.LOCK_EX)
        return wasm_client.WasmClient(get_wasm_path())


def analyse(sql, schemas):
    engine().analyse(sql, schemas)


class _Engine:
    def __init__(self):
        from zetasql.wasi._pb2.zetasql.local_service import local_service_pb2
        from zetasql.wasi._pb2.zetasql.public import options_pb2, type_pb2

        self._messages, self._types = local_service_pb2, type_pb2
        self._client, self._lock = _started(), threading.Lock()
        self._language = {
            "product_mode": "PRODUCT_EXTERNAL",
            "enabled_language_features": [
                options_pb2.LanguageFeature.Value(f"FEATURE_{each}") for each in _FEATURES.split()
            ],
            "reserved_keywords": ["QUALIFY"],
        }
        self._options = {"language_options": self._language, "default_timezone": "UTC"}
        registered = self._call("RegisterCatalog", "Register", simple_catalog=self._catalog({}))
        self._functions_alone = registered.registered_id

    def _call(self, method, reply, **fields):
        request = getattr(self._messages, f"{method}Request")(**fields)
        with self._lock:
            return self._client.call_grpc_func(
                f"ZetaSqlLocalService_{method}", request, getattr(self._messages, f"{reply}Response")
            )

    def _type(self, kind):
        if pa.types.is_list(kind):
            return {"type_kind": "TYPE_ARRAY", "array_type": {"element_type": self._type(kind.value_type)}}
        if pa.types.is_struct(kind):
            members = [{"field_name": each.name, "field_type": self._type(each.type)} for each in kind]
            return {"type_kind": "TYPE_STRUCT", "struct_type": {"field": members}}
        return {"type_kind": "TYPE_" + next((name for fits, name in _SCALARS if fits(kind)), "STRING")}

    def _catalog(self, schemas):
        """BigQuery takes a table's name in one pair of backticks or in parts, so it is there both ways."""
        root = {"name": "root", "builtin_function_options": {"language_options": self._language}}
        for name, schema in schemas.items():
            columns = [
                {
                    "name": each.name,
                    "type": self._type(each.type),
                    "is_pseudo_column": each.name == "_TABLE_SUFFIX",
                }
                for each in schema
            ]
            for *folders, last in ([name], name.split(".")):
                holder = root
                for folder in folders:
                    inner = holder.setdefault("catalog", [])
                    inner += [] if any(each["name"] == folder for each in inner) else [{"name": folder}]
                    holder = next(each for each in inner if each["name"] == folder)
                holder.setdefault("table", []).append({"name": last, "column": columns})
        return root

    def analyse(self, sql, schemas):
        """`schemas` has an Arrow schema for each table. Raises NotGoogleSql."""
        from zetasql.core.exceptions import ServerError

        try:
            self._call(
                "Analyze",
                "Analyze",
                sql_statement=sql,
                options=self._options,
                simple_catalog=self._catalog(schemas),
            )
        except ServerError as error:
            raise NotGoogleSql(f"{error}\n{sql}") from None

    def value_of(self, sql):
        """Returns the one value of a query that reads no table."""
        from zetasql.core.exceptions import ServerError

        try:
            reply = self._call(
                "EvaluateQuery",
                "EvaluateQuery",
                sql=sql,
                options=self._options,
                registered_catalog_id=self._functions_alone,
            )
        except ServerError as error:
            raise (FailsOnTheValues if error.code.name == "OUT_OF_RANGE" else NotGoogleSql)(
                str(error)
            ) from None
        return _python(reply.content.table_data.row[0].cell[0])


def _clock(seconds, microseconds):
    return time(seconds >> 12 & 31, seconds >> 6 & 63, seconds & 63, microseconds)


def _python(value):
    kind = value.WhichOneof("value")
    held = getattr(value, kind) if kind else None
    match kind:
        case "date_value":
            return _EPOCH.date() + timedelta(held)
        case "timestamp_value":
            return _EPOCH + timedelta(seconds=held.seconds, microseconds=held.nanos // 1000)
        case "datetime_value":
            bits = held.bit_field_datetime_seconds
            return datetime.combine(
                date(bits >> 26, bits >> 22 & 15, bits >> 17 & 31), _clock(bits, held.nanos // 1000)
            )
        case "time_value":
            return _clock(held >> 30, (held & (2**30 - 1)) // 1000)
        case "numeric_value":
            return Decimal(f"{int.from_bytes(held, 'little', signed=True)}e-9")
        case "array_value":
            return list(map(_python, held.element))
        case "struct_value":
            return list(map(_python, held.field))
    return held
