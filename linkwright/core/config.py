"""What the validated tables of scenario files and robot tags have in common."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from linkwright.core.errors import InputError, unknown

Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Vec2 = Annotated[tuple[float, ...], Field(min_length=2, max_length=2)]
Vec3 = Annotated[tuple[float, ...], Field(min_length=3, max_length=3)]


def _normalised(vector: tuple[float, ...]) -> tuple[float, ...]:
    length = math.hypot(*vector)
    if not length:
        raise ValueError("is zero; give a direction")
    return tuple(entry / length for entry in vector)


Point = Annotated[Vec3, BeforeValidator(lambda text: text.split() if isinstance(text, str) else text)]
"""Three numbers, given as a list or as the text "x y z" of an XML attribute."""
Direction = Annotated[Point, AfterValidator(_normalised)]
"""Three numbers, not all zero, which are scaled to a unit vector."""


class Config(BaseModel):
    """A validated table of keys. It is immutable, and refuses unknown keys and numbers that are not finite."""

    # No `defer_build`: in pydantic 2.11, building a validator on first use is not safe in threads.
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        """Refuse an unknown key with a suggestion, and refuse a boolean that pydantic would read as 1.0 or 0.0."""
        if not isinstance(data, Mapping):
            return data
        fields = {field.alias or name: field for name, field in cls.model_fields.items()}
        for key, value in data.items():
            if key not in fields:
                raise ValueError(unknown("key", key, fields))
            types = (fields[key].annotation, *get_args(fields[key].annotation))
            values = list(value.values()) if isinstance(value, Mapping) and float in types else value
            if bool not in types and _holds_bool(values):
                raise ValueError(f"{key} cannot be true or false; give a value")
        return data


def _holds_bool(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_holds_bool, value))
    return isinstance(value, bool)


def _is_entries(value: object) -> bool:
    """Return whether this is what a dotted key such as `com.2` makes of a list that was not given."""
    return isinstance(value, Mapping) and bool(value) and all(str(key).lstrip("-").isdigit() for key in value)


T = TypeVar("T", bound=Config)


def parse(table: type[T], data: Mapping[str, Any], where: str = "") -> T:
    """Validate `data`, or raise an error that names the first wrong field under the dotted prefix `where`."""
    try:
        return table.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(str(part) for part in (where, *first["loc"]) if part != "")
        if first["type"] == "missing":
            problem = "is required; add it"
        elif first["type"] == "value_error":
            problem = str(first["ctx"]["error"])
        elif first["type"] == "tuple_type" and _is_entries(first["input"]):
            problem = "is not set, so one entry of it cannot be changed; give the whole list, or set that first"
        elif first["type"] == "tuple_type":
            problem = f"should be a list, such as [{first['input']!r}]"
        elif first["type"] in ("model_type", "dict_type"):
            problem = f"should be a table of keys and values; got {first['input']!r}"
        else:
            message = first["msg"].replace("Input should", "should").replace("Tuple", "the list")
            message = message.replace(" after validation", "")
            problem = f"{message}; got {first['input']!r}"
        raise InputError(f"{field}: {problem}" if field else problem) from None


def by_kind(kinds: Mapping[str, type[Config]]) -> BeforeValidator:
    """Return a validator that reads a table as the class that its `kind` names."""

    def of_its_kind(table: Any) -> Any:
        if isinstance(table, tuple(kinds.values())):
            return table
        if not (isinstance(table, Mapping) and "kind" in table):
            raise ValueError(f"needs a table with a kind; give kind as one of {', '.join(kinds)}")
        if str(table["kind"]) not in kinds:
            raise ValueError(unknown("kind", str(table["kind"]), kinds))
        return kinds[table["kind"]].model_validate(table)

    return BeforeValidator(of_its_kind)
