"""Looks into each file of a unit. One that cannot be read does not stop the rest."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from catalog_app.discovery.context import Context
from catalog_app.discovery.findings import INVALID_FORMAT, XLSX, Action, Contents, File, Unreadable
from catalog_app.discovery.inspection import LARGE_SAMPLE, SMALL_SAMPLE, check_columns, contents_of
from catalog_app.discovery.text_files import NotInEncoding
from catalog_app.discovery.walk import Unit, stem_and_format
from catalog_app.discovery.workbooks import read_workbook

logger = logging.getLogger(__name__)
_SAMPLED_AT_LENGTH = 3


@dataclass
class UnitContents:
    # Equal contents are one object.
    read: dict[File, Contents] = field(default_factory=dict)
    # Files that are no tables.
    others: list[File] = field(default_factory=list)
    failures: dict[File, Action] = field(default_factory=dict)
    # The system refused to open a file, as for its permissions.
    was_refused: bool = False

    def fail(self, file: File, cause: object, remedy: str) -> None:
        self.failures[file] = Action(INVALID_FORMAT, file.path, f"{file.label} {cause}.", remedy)


def contents_of_unit(unit: Unit, context: Context) -> UnitContents:
    found, distinct = UnitContents(), dict[Contents, Contents]()
    last: Contents | None = None
    for number, file in enumerate(unit.files):
        size = LARGE_SAMPLE if number < _SAMPLED_AT_LENGTH else SMALL_SAMPLE
        try:
            for sheet, contents in _by_sheet(file, unit, context, size).items():
                own = file._replace(sheet=sheet) if sheet else file
                if contents is None:
                    found.others.append(own)
                elif isinstance(contents, Unreadable):
                    found.fail(own, contents, contents.remedy)
                else:
                    if last is None or contents != last:
                        if contents not in distinct:
                            check_columns(contents)
                        last = distinct.setdefault(contents, contents)
                    found.read[own._replace(row_count=contents.row_count)] = last
        except FileNotFoundError:
            continue
        except Unreadable as error:
            found.fail(file, error, error.remedy)
        except OSError as error:
            found.was_refused = True
            found.fail(
                file, f"cannot be read: {error.strerror}", "Let the user that the portal runs as read it."
            )
        except Exception as error:  # whatever a bad file makes a reader do
            logger.exception("Could not inspect %s", file.path)
            remedy = "Write it again, remove it, or exclude it."
            found.fail(file, f"could not be read ({type(error).__name__})", remedy)
    return found


def _by_sheet(
    file: File, unit: Unit, context: Context, size: int
) -> Mapping[str, Contents | Unreadable | None]:
    path, settings = context.root / file.path, context.settings
    if stem_and_format(file.name)[1] == XLSX:
        return read_workbook(path, settings, size)
    try:
        return {"": contents_of(path, settings, size)}
    except NotInEncoding:
        if settings.encoding or unit.path not in context.known_encodings:
            raise
        return {"": contents_of(path, replace(settings, encoding=context.known_encodings[unit.path]), size)}
