"""Fits the sessions that ONNX Runtime makes for Python. onnxruntime.c embeds and runs this script.

It wraps the session class of the extension module. The script runs in every Python 3 that the
runtime supports, and imports nothing heavy.
"""

from __future__ import annotations

import _thread
import os
import sys
import weakref

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from python import when_imported

    # (asked, keeps_count, has_waiting, version) -> (threads, key, value, is_lowered)
    Choose = Callable[[int, bool, bool, str], tuple[int, str | None, str, bool]]

AFFINITIES = "session.intra_op_thread_affinities"
ALLOW_SPINNING = "session.intra_op.allow_spinning"
SPIN_TIME = "session.intra_op.spin_duration_us"
STOP_SPINNING = "session.force_spinning_stop"
# An entry cannot be removed, and is copied with the options. So this one says which entry is ours.
OUR_ENTRY = "libplace.entry"
MANY_FILES = 128


def entry(options: Any, key: str) -> str | None:
    try:
        return str(options.get_session_config_entry(key))
    except RuntimeError:
        return None


def has_own_waiting(options: Any) -> bool:
    ours = entry(options, OUR_ENTRY)
    found = {key: entry(options, key) for key in (ALLOW_SPINNING, SPIN_TIME, STOP_SPINNING)}
    return any(value is not None and f"{key}={value}" != ours for key, value in found.items())


def has_our_waiting(options: Any) -> bool:
    key, _, value = (entry(options, OUR_ENTRY) or "").partition("=")
    return bool(key) and entry(options, key) == value


def undo_our_waiting(options: Any) -> None:
    """Our entry is a switch, which is set back. The runtime logs a warning when that happens."""
    if has_our_waiting(options):
        key, _, value = str(entry(options, OUR_ENTRY)).partition("=")
        options.add_session_config_entry(key, str(1 - int(value)))


def must_keep_count(options: Any, reads_model_config: bool) -> bool:
    """A list of affinities has to match the count, and a model's own settings replace the options.
    In the other two cases, a second session for asynchronous runs would not be like the first."""
    return (
        entry(options, AFFINITIES) is not None
        or reads_model_config
        or options.enable_profiling
        or getattr(options, "has_providers", bool)()
    )


class ModelFile:
    """Keeps a model's file open, since the program may delete it once it has its session. A program
    that has many files open might run short, so there only the path is kept."""

    def __init__(self, path: str) -> None:
        self.path = os.path.abspath(path)
        self.fd = os.open(path, os.O_RDONLY)
        self.status = os.fstat(self.fd)
        if self.fd < MANY_FILES:
            weakref.finalize(self, self.close, self.fd, self.status)
        else:
            os.close(self.fd)

    @staticmethod
    def is_same(file: int | str, status: os.stat_result) -> bool:
        try:
            return os.path.samestat(os.stat(file), status)
        except OSError:
            return False

    @staticmethod
    def close(fd: int, status: os.stat_result) -> None:
        """A daemon closes all of its descriptors, so the number may be another file's by now."""
        if ModelFile.is_same(fd, status):
            os.close(fd)

    def find(self) -> str:
        """A path under which the same model can be read. Its own is best, for external weights."""
        for path in self.path, f"/proc/self/fd/{self.fd}":
            is_same = self.is_same(path, self.status)
            if is_same and os.stat(path).st_mtime_ns == self.status.st_mtime_ns:
                return path
        raise FileNotFoundError(self.path)


class Fitted:
    """What is kept for a session whose count we have chosen."""

    def __init__(self, asked: int, options: Any) -> None:
        self.asked, self.options = asked, options
        self.model: Any = None  # its file or its bytes, if its pool is not the one asked for
        self.initialization: tuple[Any, ...] = ()
        self.unfitted: Any = None


class Sessions:
    """Wraps the methods of the extension module's own InferenceSession."""

    def __init__(self, cls: Any, choose: Choose, finish: Callable[[], None]) -> None:
        self.cls, self.choose, self.finish = cls, choose, finish
        self.construct, self.initialize = cls.__init__, cls.initialize_session
        self.get_options = cls.session_options.fget
        self.fitted: weakref.WeakKeyDictionary[Any, Fitted] = weakref.WeakKeyDictionary()
        self.renew_lock()
        os.register_at_fork(after_in_child=self.renew_lock)

    def renew_lock(self) -> None:
        """Threads may share one options object, which is changed while a session is made."""
        self.lock = _thread.RLock()

    def make(self, session: Any, options: Any, keeps_count: bool, *model: Any) -> bool:
        """Constructs the session, and returns whether its pool differs from the one asked for."""
        asked = options.intra_op_num_threads
        version = getattr(sys.modules["onnxruntime"], "__version__", "")
        choice = self.choose(asked, keeps_count, has_own_waiting(options), version)
        threads, key, value, is_lowered = choice
        try:
            options.intra_op_num_threads = threads
            if key and entry(options, OUR_ENTRY) is None:
                options.add_session_config_entry(key, value)
                options.add_session_config_entry(OUR_ENTRY, f"{key}={value}")
            self.construct(session, options, *model)
        finally:
            self.finish()
            options.intra_op_num_threads = asked
        return is_lowered or has_our_waiting(options)

    def make_fitted(self, session: Any, options: Any, *arguments: Any) -> None:
        model, is_file, reads_model_config = arguments
        keeps_count = must_keep_count(options, reads_model_config)
        with self.lock:
            differs = self.make(session, options, keeps_count, *arguments)
            if keeps_count:
                return
            fitted = self.fitted[session] = Fitted(options.intra_op_num_threads, options)
        try:
            if differs:
                fitted.model = ModelFile(os.fsdecode(model)) if is_file else model
        except OSError:
            pass

    def make_unfitted(self, session: Any, fitted: Fitted) -> Any:
        """The session's own copy of its options is tried first, since the program may have changed
        its object since. Only that object has the custom operators, though."""
        is_file = isinstance(fitted.model, ModelFile)
        model = fitted.model.find() if is_file else fitted.model
        copy = self.get_options(session)
        copy.intra_op_num_threads, copy.optimized_model_filepath = fitted.asked, ""

        def make_with(options: Any) -> Any:
            unfitted = self.cls.__new__(self.cls)
            undo_our_waiting(options)
            self.construct(unfitted, options, model, is_file, False)
            self.initialize(unfitted, *fitted.initialization)
            return unfitted

        try:
            return make_with(copy)
        except Exception:
            return make_with(fitted.options)

    def for_asynchronous_runs(self, session: Any) -> Any:
        """Asynchronous runs and their callbacks take place on the pool's workers, and a program may
        rely on how many those are, and on idle ones spinning: only then do they take over a run
        that is queued behind a callback. So these runs go to a second session, which is as the
        program asked for it. If that cannot be made, the first has to do."""
        fitted = self.fitted.get(session)
        if not fitted or fitted.model is None:
            return session
        with self.lock:
            if fitted.unfitted is None:
                try:
                    fitted.unfitted = self.make_unfitted(session, fitted)
                except Exception:
                    return session
        return fitted.unfitted


def wrap(module: Any, choose: Choose, finish: Callable[[], None]) -> None:
    cls = module.InferenceSession
    sessions, real_run_async = Sessions(cls, choose, finish), getattr(cls, "run_async", None)

    def construct(self: Any, *arguments: Any) -> None:
        options = arguments[0] if len(arguments) == 4 else None
        is_known = isinstance(options, module.SessionOptions)
        if is_known and getattr(options, "use_per_session_threads", True):
            sessions.make_fitted(self, *arguments)
        else:
            sessions.construct(self, *arguments)

    def initialize_session(self: Any, *arguments: Any) -> None:
        sessions.initialize(self, *arguments)
        if self in sessions.fitted:
            sessions.fitted[self].initialization = arguments

    def session_options(self: Any) -> Any:
        options = sessions.get_options(self)
        if self in sessions.fitted:
            options.intra_op_num_threads = sessions.fitted[self].asked
        return options

    def run_async(self: Any, *arguments: Any) -> Any:
        return real_run_async and real_run_async(sessions.for_asynchronous_runs(self), *arguments)

    cls.__init__, cls.initialize_session = construct, initialize_session
    cls.session_options = property(session_options)
    if real_run_async:
        cls.run_async = run_async


def install(choose: Choose, finish: Callable[[], None]) -> None:
    def wrap_if_known(module: Any) -> None:
        cls = getattr(module, "InferenceSession", None)
        if hasattr(cls, "session_options") and hasattr(cls, "initialize_session"):
            wrap(module, choose, finish)

    when_imported("onnxruntime.capi.onnxruntime_pybind11_state", wrap_if_known)
