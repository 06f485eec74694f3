"""What a name means at one place in a query."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from lineage_app.tracing.results import Fault
from lineage_app.tracing.shapes import CONSTANT, PSEUDO_COLUMNS, Likelihood, Row, Value, doubts, guessed
from lineage_app.tracing.tables import Relation, Tables, Uses
from lineage_app.tracing.tokens import Tokens


@dataclass
class Script:
    """What earlier statements leave to later ones."""

    tables: Tables
    # Queries hold expressions, which hold queries; passing this keeps the imports one way.
    read_query: Callable[[Tokens, "Context"], Row]
    variables: set[str] = field(default_factory=set)
    # What has been assigned to each variable, as the element of a row.
    contents: dict[str, Relation] = field(default_factory=dict)
    # The variables whose text is known, for EXECUTE IMMEDIATE.
    texts: dict[str, str] = field(default_factory=dict)
    # What the body of each function that the script defines reads and gives.
    functions: dict[str, Relation] = field(default_factory=dict)


@dataclass
class Context:
    """What a query sees around itself, and where it notes what it uses."""

    script: Script
    uses: Uses = field(default_factory=Uses)
    ctes: Mapping[str, Relation] = field(default_factory=dict)
    outer: "Scope | None" = None

    def apart(self) -> "Context":
        """Returns a context for a query whose uses count only if something reads it."""
        return replace(self, uses=Uses())

    def query(self, tokens: Tokens) -> Row:
        return self.script.read_query(tokens, self)

    def use(self, relation: Relation) -> Row:
        self.spend(relation.row.size + len(relation.uses.tables) + len(relation.uses.indirect))
        self.uses.add(relation.uses)
        return relation.row

    def use_indirectly(self, value: Value) -> None:
        self.uses.indirect |= value.sources

    def note_fault(self, text: str, column: str = "") -> None:
        self.script.tables.trace.faults.add(Fault(text, column))

    def expect_column(self, name: str, row: Row) -> None:
        if name not in row.listed and name not in PSEUDO_COLUMNS and not row.candidates(name):
            self.note_fault(f"There is no column {name}.", name)

    def spend(self, steps: int) -> None:
        self.script.tables.budget.spend(steps)


@dataclass
class Scope:
    context: Context
    # What `*` gives, and where a name without a qualifier is looked for.
    row: Row = field(default_factory=Row)
    # Range variables: the names and aliases in the FROM clause.
    ranges: Mapping[str, Value] = field(default_factory=dict)
    # The select list's names, in the clauses that see them.
    aliases: Mapping[str, Value] = field(default_factory=dict)
    windows: Mapping[str, Value] = field(default_factory=dict)

    @property
    def inner(self) -> Context:
        """The context of a subquery, which may refer to this scope."""
        return replace(self.context, outer=self)

    def outward(self) -> list["Scope"]:
        scopes = [self]
        while scopes[-1].context.outer:
            scopes.append(scopes[-1].context.outer)
        return scopes

    def range_named(self, name: str) -> Value | None:
        return next((scope.ranges[name] for scope in self.outward() if name in scope.ranges), None)

    def resolve(self, path: Sequence[str]) -> Value:
        for size in (3, 2) if len(path) > 2 else ():
            if size < len(path) and self.range_named(whole := ".".join(path[:size])):
                path = [whole, *path[size:]]
                break
        value = self._first(path[0], is_qualifier=len(path) > 1)
        for name in path[1:]:
            if value.members:
                self.context.expect_column(name, value.members)
            value = value.member(name)
        self.context.spend(len(value.sources) + (3 * value.members.size if value.members else 0))
        return value

    def _first(self, name: str, *, is_qualifier: bool) -> Value:
        """Inner scopes hide outer ones, a range variable hides a column, and a column hides a variable."""
        is_variable = name in self.context.script.variables
        guess, guess_likelihood = None, 0
        for scope in self.outward():
            if name in scope.aliases and not (is_qualifier and name in scope.ranges):
                return scope.aliases[name]
            if name in scope.ranges:
                return scope.ranges[name]
            if name in scope.row.listed:
                if name in scope.row.repeated:
                    self.context.note_fault(f"The column {name} is ambiguous.", name)
                return scope.row.listed[name]
            self.context.spend(len(scope.row.unlisted))
            candidates = [] if is_variable else scope.row.candidates(name)
            likelihood = max((each.likelihood for each in candidates), default=0)
            if likelihood and (guess is None or guess_likelihood == Likelihood.ELEMENT < likelihood):
                guess, guess_likelihood = guessed(name, candidates), likelihood
            # A table without a schema hides outer columns, though not outer tables' names.
            if likelihood == Likelihood.TABLE and not (is_qualifier and self.range_named(name)):
                return guess or CONSTANT
        if is_variable and (content := self.context.script.contents.get(name)):
            return self.context.use(content).element or CONSTANT
        if is_variable or name in PSEUDO_COLUMNS:
            return CONSTANT
        return guess or self.column(name)

    def column(self, name: str) -> Value:
        """Resolves a name in a place where it can only be a column of this scope."""
        if found := self.row.find(name):
            return found
        self.context.expect_column(name, self.row)
        self.context.spend(self.row.size)
        tables = {table for table, _ in self.row.sources}
        return Value(doubts(tables, f"No source is known to have a column {name}."))


def scope_of(context: Context, row: Row, alias: str = "") -> Scope:
    return Scope(context, row, {alias: row.element or row.as_struct} if alias else {})
