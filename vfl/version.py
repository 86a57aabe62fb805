"""The release number. Parties must run the same one."""

VERSION = "0.1.0"
