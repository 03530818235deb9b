"""The engine process. It starts on first use, serves many requests, and is replaced after a crash or a timeout."""

import contextlib
import itertools
import shutil
import tempfile
import time
from pathlib import Path

from .. import messages
from ..errors import LadisError
from ..preferences import get_preferences
from ..tasks import Progress, Task, WaitRequest
from . import environment, lock
from .child_process import read_log_file, spawn_child

# While heartbeats arrive, a request may take this multiple of the `timeout_seconds` preference.
REQUEST_TIMEOUT_FACTOR = 20
_RESTART_NOTICE = "It will restart on the next edit."


class EngineProcess:
    """A running engine, and the temporary directory through which it exchanges messages with the add-on.

    Attributes:
        command: The interpreter and its flags.
        process: The child process.
        log_path: The file that receives the process's output.
        has_replied: Whether it has answered a request, and has therefore finished loading.
        stop: Kills the process, deletes the directory and releases the installation lock.
    """

    def __init__(self) -> None:
        self.command = get_python_command()
        with contextlib.ExitStack() as cleanup:
            if not environment.get_custom_python():
                cleanup.callback(lock.acquire_shared_lock().close)
            self.exchange_directory = Path(tempfile.mkdtemp(prefix="ladis-engine-"))
            cleanup.callback(shutil.rmtree, self.exchange_directory, ignore_errors=True)
            self.log_path = self.exchange_directory / "engine.log"
            server_command: list[str | Path] = [*self.command, "-m", "ladis_core.server", self.exchange_directory]
            try:
                self.process = spawn_child(server_command, self.log_path)
            except OSError as error:
                raise LadisError(
                    f"The engine's Python, {self.command[0]}, cannot be run ({error.strerror}). "
                    "Correct LADIS_PYTHON or the add-on's preferences."
                ) from error
            cleanup.enter_context(self.process)
            cleanup.callback(self.process.kill)
            self.stop = cleanup.pop_all().close
        self.has_replied = False
        self._request_ids = itertools.count()

    def send_request(self, request: messages.Request) -> Path:
        """Send `request` without blocking, and return the path to which the engine will write the reply."""
        request_id = next(self._request_ids)
        assert self.process.stdin
        with contextlib.suppress(OSError):  # If the process has exited, `wait_for_reply` reports the cause.
            request.write_file(messages.get_request_path(self.exchange_directory, request_id))
            self.process.stdin.write(b"%d\n" % request_id)
        return messages.get_reply_path(self.exchange_directory, request_id)

    def wait_for_reply(self, reply_path: Path, unlimited_time: bool) -> Task[None]:
        """Wait until `reply_path` exists. `unlimited_time` disables the request timeout, but not the heartbeat's.

        Raises:
            LadisError: The process exited, or a timeout expired.
        """
        heartbeat_timeout = get_preferences().timeout_seconds
        request_timeout = REQUEST_TIMEOUT_FACTOR * heartbeat_timeout
        request_time = heartbeat_time = time.monotonic()
        wait_request = WaitRequest()
        while not reply_path.exists():
            current_time = time.monotonic()
            with contextlib.suppress(OSError):
                (self.exchange_directory / messages.HEARTBEAT_FILE).unlink()
                heartbeat_time = current_time
            if self.process.poll() is not None:
                raise LadisError(self._describe_exit())
            if current_time - heartbeat_time > heartbeat_timeout:
                raise LadisError(
                    f"The engine stopped answering for {heartbeat_timeout:g} s (the Timeout preference). "
                    f"{_RESTART_NOTICE}"
                )
            if current_time - request_time > request_timeout and not unlimited_time:
                raise LadisError(
                    f"The engine did not finish within {request_timeout:g} s ({REQUEST_TIMEOUT_FACTOR} times the "
                    f"Timeout preference). {_RESTART_NOTICE}"
                )
            yield wait_request
        self.has_replied = True

    def _describe_exit(self) -> str:
        last_line = read_log_file(self.log_path).strip().rpartition("\n")[2].strip()
        if "No module named" in last_line:
            return f"The Python at {self.command[0]} lacks the engine ({last_line}). Install it there or set another."
        cause = f"exit code {self.process.returncode}" + (f": {last_line}" if last_line else "")
        return f"The engine stopped unexpectedly ({cause}). {_RESTART_NOTICE}"


_engine: EngineProcess | None = None


def get_python_command() -> list[str]:
    """Return the engine's interpreter and its flags, or raise `LadisError` if no engine is installed."""
    if custom_python := environment.get_custom_python():
        python_path = Path(custom_python).expanduser()
        return [str(python_path.absolute()) if python_path.exists() else custom_python]
    if environment.get_engine_state() is environment.EngineState.MISSING:
        raise LadisError("The engine is not set up. Press Set Up Engine in the LADIS panel, or set LADIS_PYTHON.")
    return [str(environment.get_managed_python()), "-I"]


def start_engine() -> EngineProcess:
    """Return the running engine. A new one is started if there is none, or if the configured interpreter changed."""
    global _engine
    if _engine and (_engine.process.poll() is not None or _engine.command != get_python_command()):
        stop_engine()
    _engine = _engine or EngineProcess()
    return _engine


def stop_engine() -> None:
    """Stop the engine, if it is running."""
    global _engine
    if _engine:
        _engine.stop()
        _engine = None


def request_reply(request: messages.Request, unlimited_time: bool = False) -> Task[messages.Reply]:
    """Send `request` to the engine, and return the reply. `unlimited_time` disables the request timeout.

    Raises:
        LadisError: The engine rejected the request. Or it failed, in which case it has been stopped.
    """
    # `start_engine` would replace an engine that exited between two steps, and so hide the failure.
    engine = _engine or start_engine()
    if not engine.has_replied:
        yield Progress("Starting the engine", 0)
    reply_path = engine.send_request(request)
    try:
        yield from engine.wait_for_reply(reply_path, unlimited_time)
        reply = messages.Reply.consume_file(reply_path)
    except (LadisError, messages.FormatError) as error:
        stop_engine()
        raise LadisError(str(error)) from error
    if reply.error:
        raise LadisError(reply.error, suggestions=reply.suggested_prompts)
    return reply


def read_engine_log() -> str:
    """Return the output of the running engine, or "" if there is none."""
    return read_log_file(_engine.log_path) if _engine else ""
