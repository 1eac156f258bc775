"""The entry point. Each command has a module, which imports its implementation on use, so that --help is fast."""

import os
import sys
from typing import NoReturn

import click

from ..programs.errors import UsageError
from ..version import VERSION
from .accept import run_accept_command
from .check import run_check_command
from .compare import run_compare_command
from .generate import run_generate_command
from .listing import run_list_command
from .merge import run_merge_command
from .replay import run_replay_command
from .run import run_campaign_command
from .signals import exit_on_signal
from .streams import configure_standard_streams

COMMANDS = (
    run_campaign_command,
    run_check_command,
    run_compare_command,
    run_replay_command,
    run_accept_command,
    run_merge_command,
    run_generate_command,
    run_list_command,
)
ERROR_EXIT_STATUS = 2


@click.group(commands=COMMANDS, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(VERSION)
def fusefuzz() -> None:
    """Find bugs in the fusion passes of ONNX optimizers.

    Exit status: 0 no new finding, 1 bugs were found, 2 the job could not be done.
    """


def main() -> None:
    # The arrays are small, so BLAS threads would only compete with the workers.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    configure_standard_streams()
    try:
        with exit_on_signal():
            fusefuzz.main(prog_name="fusefuzz", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(ERROR_EXIT_STATUS)
    except click.ClickException as error:
        _exit_with_error(error.format_message())
    except UsageError as error:
        _exit_with_error(str(error))
    except OSError as error:
        suffix = f": {error.filename}" if error.filename else ""
        _exit_with_error(f"{error.strerror or error}{suffix}.")
    except Exception:
        # Python exits with status 1 on an uncaught exception, which would mean that bugs were found.
        import traceback

        traceback.print_exc()
        _exit_with_error("internal error in fusefuzz. Please report it, with the traceback above.")


def _exit_with_error(message: str) -> NoReturn:
    click.echo(f"Error: {' '.join(message.split())}", err=True)
    sys.exit(ERROR_EXIT_STATUS)
