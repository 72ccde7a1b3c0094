"""The `fedbridge` command. Each command imports its dependencies when it runs, so that `--help` is fast."""

import sys
from collections.abc import Callable, Mapping
from typing import Annotated, NoReturn

import click
import typer

from fedbridge import __version__
from fedbridge.cli import (
    ask,
    backups,
    consortium,
    data,
    demo,
    deployment,
    evaluate,
    keys,
    models,
    node,
    privacy,
    releases,
    rounds,
    services,
    train,
)
from fedbridge.cli.output import log_progress
from fedbridge.errors import FedBridgeError
from fedbridge.runtime.proxy import configure_loopback_bypass

app = typer.Typer(
    help="Hospitals train a medical language model together, and answer questions from cited sources.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # They print local variables, which may hold cases.
)


def _print_version(requested: bool) -> None:
    if requested:
        print(f"fedbridge {__version__}")
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version, and exit.")
    ] = False,
) -> None:
    pass


def _add_group(name: str, help_text: str, commands: Mapping[str, Callable[..., None]]) -> None:
    group = typer.Typer(help=help_text, no_args_is_help=True)
    for command_name, function in commands.items():
        group.command(command_name)(function)
    app.add_typer(group, name=name)


app.command("demo")(demo.run_demo)
app.command("ask")(ask.send_question)
app.command("status")(consortium.show_status)
app.command("train")(train.train_adapter)
app.add_typer(evaluate.app, name="evaluate")
_add_group(
    "server",
    "The consortium's server.",
    {"run": services.create_run_command("server"), **backups.create_commands("server")},
)
_add_group("gateway", "The gateway, which routes questions.", {"run": services.create_run_command("gateway")})
_add_group(
    "knowledge",
    "The shared knowledge base.",
    {
        "run": services.create_run_command("knowledge"),
        "import": data.import_knowledge,
        "list": data.list_knowledge,
        "remove": data.remove_knowledge,
        **backups.create_commands("knowledge"),
    },
)
_add_group(
    "node",
    "A hospital's node.",
    {
        "run": services.create_run_command("node"),
        "join": node.join_consortium,
        "doctor": node.run_diagnostics,
        "approve": node.set_approvals,
        "pause": node.pause_node,
        "resume": node.resume_node,
        "ledger": privacy.show_ledger,
        "reads": privacy.show_access_log,
        "audit": privacy.run_audit,
        **backups.create_commands("node"),
    },
)
_add_group(
    "cases",
    "A hospital's cases.",
    {"import": data.import_cases, "list": privacy.list_cases, "erase": privacy.erase_patients},
)
_add_group(
    "hospitals",
    "The consortium's members.",
    {"invite": consortium.invite_hospital, "list": consortium.list_hospitals, "revoke": consortium.revoke_hospital},
)
_add_group(
    "keys",
    "API keys, at the server or at a node.",
    {"create": keys.create_key, "list": keys.list_keys, "revoke": keys.revoke_key, "link": keys.create_link},
)
_add_group("rounds", "Federated training runs.", {"start": rounds.start_run, "stop": rounds.stop_run})
_add_group(
    "releases",
    "The model releases that rounds produce.",
    {"list": releases.list_releases, "rollback": releases.roll_back_release, "export": releases.export_release},
)
_add_group("models", "The pretrained models.", {"fetch": models.fetch_models, "convert": models.convert_models})
_add_group(
    "credentials",
    "Credentials for services that don't share a disk.",
    {"consortium": deployment.create_consortium_credentials, "hospital": deployment.create_hospital_credentials},
)
_add_group(
    "simulation",
    "The demo's steps, for containers.",
    {"check": deployment.check_simulation, "invite": deployment.invite_hospitals, "run": deployment.run_simulation},
)


def main() -> None:
    """Run the command line. A usage error or a `FedBridgeError` is printed as one line, with no traceback."""
    configure_loopback_bypass()
    try:
        sys.exit(app(prog_name="fedbridge", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.UsageError as error:
        _exit_with_error(f"{error.format_message()} (see --help)", error.exit_code)
    except FedBridgeError as error:
        _exit_with_error(str(error), error.exit_code)


def _exit_with_error(message: str, exit_code: int) -> NoReturn:
    log_progress(f"fedbridge: {message}")
    sys.exit(exit_code)
