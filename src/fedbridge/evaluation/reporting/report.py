"""The result of an evaluation. It holds numbers and names, and never a question, an answer or a case."""

from pydantic import BaseModel

from fedbridge.federation.plan import Plan


class Cell(BaseModel):
    value: float | None = None
    """None if it couldn't be measured. The table's notes say why."""
    low: float | None = None
    high: float | None = None
    p: float | None = None
    """The two-sided p-value of a paired test, not corrected for multiple comparisons."""
    n: int = 0
    """The number of scores in `value`."""
    missing: int = 0
    paper: float | None = None
    """The value that the paper reports."""
    signed: bool = False
    """Whether `value` is a difference."""


class Column(BaseModel):
    name: str
    scorer: str
    digits: int = 1
    chance: float | None = None


class Table(BaseModel):
    name: str
    title: str
    columns: list[Column]
    rows: dict[str, list[Cell]]
    notes: list[str] = []
    curves: dict[str, list[float]] = {}
    """Each row's training loss, by round."""

    def cell(self, row: str, column: str) -> Cell:
        """Return the cell in `row`, and in the first column whose name is `column`."""
        column_names = [table_column.name for table_column in self.columns]
        return self.rows[row][column_names.index(column)]


def format_table_name(name: str, number: int) -> str:
    """Return the name of copy `number`, from 1, of a table that is repeated for each model or scorer."""
    return name if number == 1 else f"{name}.{number}"


class DatasetUsage(BaseModel):
    source: str
    rows: int
    digest: str
    """The SHA-256 of the parsed rows, so it doesn't depend on the file format."""
    unreadable: int = 0


class LeakedQuestions(BaseModel):
    """The questions of `benchmark` that were excluded because they occur in the datasets `found_in`."""

    benchmark: str
    found_in: list[str]
    ids: list[str]


class Provenance(BaseModel):
    version: str
    commit: str | None
    size: str | None
    seed: int
    device: str
    precision: str
    models: dict[str, str]
    """Each model's revision."""
    data: dict[str, DatasetUsage]
    plans: dict[str, tuple[int, Plan]]
    """The hospital count and training plan of each group of tables."""


class Report(BaseModel):
    tables: list[Table]
    left_out: list[LeakedQuestions]
    failures: dict[str, dict[str, int]]
    """The number of failed verdicts, by judge and then by cause."""
    provenance: Provenance

    def table(self, name: str) -> Table:
        """Return the table `name`, or raise `KeyError`."""
        return {table.name: table for table in self.tables}[name]


class ChoiceLikelihoods(BaseModel):
    id: str
    answer: int
    """The index of the correct choice."""
    likelihoods: list[float] | None
    """The log-likelihood of each choice. None if the question alone is too long for the model."""


class ClosedReport(Report):
    """The report of a closed benchmark, with the first row's results as fractions of 1."""

    accuracy: float
    interval: tuple[float, float]
    chance: float
    n: int
    choices: list[ChoiceLikelihoods]
