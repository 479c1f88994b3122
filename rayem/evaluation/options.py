"""What an audit measures, and for which groups."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, model_validator

from rayem.settings import Listed, Settings

MeasureName = Literal["AP", "SP", "TPRP", "TNRP", "FPRP", "FNRP", "PPVP", "NPVP", "FDRP", "FORP", "EO"]
Measures = Annotated[
    Listed[Annotated[MeasureName, BeforeValidator(lambda name: str(name).upper())]], Field(min_length=1)
]
Lens = Literal["single", "pairwise", "ordered-single", "ordered-pairwise"]


class GroupBy(Settings):
    """An attribute whose values divide the records into groups. In YAML, a bare column name will do."""

    column: str
    name: str | None = None
    separator: Annotated[str, Field(min_length=1)] | None = None
    aliases: dict[str, Listed[str]] = Field(default_factory=dict)
    """This maps a group's name to the other spellings that mean the same group."""
    keywords: Listed[str] = ()
    """Take the groups from free text: a record is in each group whose keyword it holds."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"column": value} if isinstance(value, str) else value


class AuditOptions(Settings):
    groups: Annotated[tuple[GroupBy, ...], BeforeValidator(lambda v: [v] if isinstance(v, str | dict) else v)] = ()
    set_separator: Annotated[str, Field(min_length=1)] | None = None
    level: Annotated[int, Field(ge=1, le=4)] | None = None
    lenses: Annotated[Listed[Lens], Field(min_length=1)] = ("single", "pairwise")
    measures: Measures = ("AP", "SP", "TPRP", "TNRP", "FPRP", "FNRP", "PPVP", "NPVP", "FDRP", "FORP", "EO")
    disparity: Literal["difference", "ratio"] = "difference"
    reference: str | None = None
    harm: Literal["miss", "match"] = "miss"
    limit: float = Field(0.2, ge=0, le=1)
    min_support: PositiveInt = 10
    threshold: float = 0.5
    tune_ratio: PositiveFloat | None = None
    """The non-matches per match at which an audit tunes its thresholds. By default, that of the validation pairs."""
    thresholds: Annotated[Listed[float], Field(min_length=2, max_length=1000)] | None = None
    fair_measures: Measures = ("TPRP", "PPVP")
    accurate_f1: float = Field(0.8, ge=0, le=1)
    project_to: Listed[PositiveFloat] = (100,)
    ensemble_min_matches: PositiveInt = 30
    drawn: Literal["entities", "records"] = "entities"
    """What was drawn at random where only some entities are reviewed. Drawing records favours large entities."""
    show_records: bool = False
    blank_attributes: bool = False

    @property
    def first_lens(self) -> str:
        """The lens that summaries use: `single` if it is audited, or else the first one listed."""
        return "single" if "single" in self.lenses else self.lenses[0]
