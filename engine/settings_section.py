from typing import Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from engine.errors import InputError, create_unknown_name_error

# What a setting changes: the result; only an optional check that is added to it, such as a validation; or no number.
Effect = Literal["result", "check", "none"]


class Section(BaseModel):
    """The settings of one part of the product. `Settings` joins all sections into one flat model."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)
    heading: ClassVar[str]

    def replace_values(self, **values: Any) -> Self:
        """Return a validated copy with `values` replaced. Raise a user-facing InputError for an invalid value."""
        try:
            return type(self).model_validate(dict(self) | values)
        except ValidationError as error:
            detail = error.errors()[0]
            name = str(detail["loc"][0]) if detail["loc"] else "settings"
            if detail["type"] == "extra_forbidden":
                raise create_unknown_name_error("setting", name, type(self).model_fields) from None
            hint = detail["msg"].removeprefix("Value error, ").replace("Input should", "It should")
            hint = {"int_parsing": "Give a whole number", "float_parsing": "Give a number"}.get(detail["type"], hint)
            cause = f"The setting “{name}” cannot be {detail['input']!r}."
            raise InputError(cause, f"{hint[0].upper()}{hint[1:]}.") from None


def define_setting(
    default: Any, title: str, help: str, *, advanced: bool = False, effect: Effect = "result", **limits: Any
) -> Any:
    """Return a pydantic field. `title` labels the control; `help` is its tooltip and the flag's help."""
    return Field(
        default, title=title, description=help, json_schema_extra={"advanced": advanced, "effect": effect}, **limits
    )
