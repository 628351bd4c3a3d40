"""What the validated tables of scenario files and robot tags have in common."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from linkwright.core.errors import InputError, unknown

Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Vec3 = Annotated[tuple[float, ...], Field(min_length=3, max_length=3)]


def _unit(vector: tuple[float, ...]) -> tuple[float, ...]:
    if not (length := math.hypot(*vector)):
        raise ValueError("is zero; give a direction")
    return tuple(entry / length for entry in vector)


Point = Annotated[Vec3, BeforeValidator(lambda text: text.split() if isinstance(text, str) else text)]
Direction = Annotated[Point, AfterValidator(_unit)]


class Config(BaseModel):
    """Immutable and finite, and refuses keys it does not know."""

    # No `defer_build`: in pydantic 2.11, building a validator on first use is not safe in threads.
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_key(cls, data: Any) -> Any:
        known = {field.alias or name: field for name, field in cls.model_fields.items()}
        for key, value in data.items() if isinstance(data, Mapping) else ():
            if key not in known:
                raise ValueError(unknown("key", key, known))
            # Pydantic would read `true` as 1.0.
            kinds = (known[key].annotation, *get_args(known[key].annotation))
            values = list(value.values()) if isinstance(value, Mapping) and float in kinds else value
            if bool not in kinds and _holds_bool(values):
                raise ValueError(f"{key} cannot be true or false; give a value")
        return data


def _holds_bool(value: Any) -> bool:
    return any(map(_holds_bool, value)) if isinstance(value, list | tuple) else isinstance(value, bool)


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
        elif first["type"] == "tuple_type":
            problem = f"should be a list, such as [{first['input']!r}]"
        elif first["type"] in ("model_type", "dict_type"):
            problem = f"should be a table of keys and values; got {first['input']!r}"
        else:
            problem = f"{first['msg'].replace('Input should', 'should').replace('Tuple', 'the list')}"
            problem = f"{problem.replace(' after validation', '')}; got {first['input']!r}"
        raise InputError(f"{field}: {problem}" if field else problem) from None
