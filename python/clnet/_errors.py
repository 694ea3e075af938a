"""The library's statuses as exceptions."""


class Error(Exception):
    """The base of every error that clnet reports."""


class InputError(Error, ValueError):
    """A bad argument, model or file."""


class DeviceError(Error, RuntimeError):
    """The device is missing, failing or too small."""


class RunError(Error, RuntimeError):
    """The work went wrong, such as a loss that is not finite."""


class OutputError(Error, OSError):
    """A result could not be written."""


class OutOfMemoryError(Error, MemoryError):
    """The host is out of memory."""


class InternalError(Error, RuntimeError):
    """A fault in clnet itself."""


class ClnetWarning(UserWarning):
    """Something that does not stop the work, such as a program cache that cannot be written."""


# Tracebacks give the names that users import.
for _kind in (Error, *Error.__subclasses__(), ClnetWarning):
    _kind.__module__ = "clnet"
