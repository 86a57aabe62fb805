"""The errors that users see. Each message names the cause and says what to do."""


class VflError(Exception):
    """Any failure that is explained to the user instead of shown as a traceback."""


class InputError(VflError):
    """A file, option or order of steps that cannot work."""


class PolicyError(VflError):
    """A party's release policy refuses the request."""


class PartyError(VflError):
    """Another party failed, stalled or runs another version."""


class MessageError(VflError):
    """Bytes that are not the record they should be."""


class CancelledError(VflError):
    """The user stopped the job."""
