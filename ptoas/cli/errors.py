"""The ways in which a command ends early."""


class CommandError(Exception):
    """Its text is the whole diagnostic."""


class UsageError(CommandError):
    """The command line is wrong."""


class FileError(CommandError):
    """A file cannot be read or written."""

    @property
    def reason(self) -> str:
        """What the system said."""
        return getattr(self.__cause__, "strerror", "")


class ReportedError(Exception):
    """The command failed, and has said why."""


class Answered(Exception):
    """The command line asks only for this text, as --help does."""


OUT_OF_MEMORY = "error: there is not enough memory"
