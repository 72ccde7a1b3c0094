"""Options that many commands share, and their validation."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from fedbridge.errors import InputError, describe_validation_error

if TYPE_CHECKING:
    from pydantic import BaseModel

HomeOption = Annotated[
    Path | None,
    Option(
        envvar="FEDBRIDGE_HOME",
        help="The home directory of a service or a demo.  [default: the demo's]",
        show_default=False,
    ),
]
ServiceHomeOption = Annotated[
    Path, Option(envvar="FEDBRIDGE_HOME", help="The directory that holds the service's state and config.toml.")
]
UrlOption = Annotated[
    str | None, Option(help="The service's URL, instead of --home. The API key is read from FEDBRIDGE_KEY.")
]
JsonOption = Annotated[bool, Option("--json", help="Print JSON.")]


def validate_options[Model: BaseModel](model_type: type[Model], **options: object) -> Model:
    """Build a `model_type` from a command's `options`.

    Raises:
        InputError: An option is invalid.
    """
    from pydantic import ValidationError

    try:
        return model_type(**options)
    except ValidationError as error:
        raise InputError(describe_validation_error(error.errors())) from None
