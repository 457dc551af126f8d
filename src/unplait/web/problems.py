"""Requests that cannot be met, each with its HTTP status. Any other InputError is a 400."""

from unplait.errors import InputError


class NotFound(InputError):
    status = 404


class Conflict(InputError):
    status = 409


class TooLarge(InputError):
    status = 413
