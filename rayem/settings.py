"""The base of every group of settings: frozen, typed, and strict about unknown keys."""

from collections.abc import Mapping
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from rayem.errors import InputError, suggestion, without_credentials

T = TypeVar("T")


def _listed(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return [value] if isinstance(value, int | float | Mapping | type) else value


Listed = Annotated[tuple[T, ...], BeforeValidator(_listed)]
"""A list that may also be written as one value, or as `a,b`, the way that flags give it."""


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, Mapping) else ():
            if key not in cls.model_fields:
                choices = suggestion(str(key), cls.model_fields) if cls.model_fields else "There are no settings."
                raise ValueError(f"unknown key {key!r}. {choices}")
        return values

    @classmethod
    def parse(cls, values: Any, origin: str) -> Self:
        """Validate `values`, and name `origin` and the key of the first that is wrong."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(str(part) for part in first["loc"])
            own = first["type"] == "value_error"
            reason = first["msg"].removeprefix("Value error, ") if own else f"{first['msg']}, not {first['input']!r}."
            raise InputError(without_credentials(f"{origin}: {key + ': ' if key else ''}{reason}")) from None
