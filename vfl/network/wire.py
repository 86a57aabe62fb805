"""What the server and the link agree on.

`GET /hello` returns a `Greeting`. `POST /step` takes an encoded `Step`; its answer is any number of heartbeat bytes,
then one marker byte and the encoded `Reply`. Both need the invitation's secret as a bearer token.
"""

from typing import Literal

from vfl.federation.endpoint import Versioned

Role = Literal["guest", "collaborator"]

HELLO = "/hello"
STEP = "/step"
HEARTBEAT = b"."
REPLY_FOLLOWS = b"!"

HEARTBEAT_SECONDS = 0.5
SILENCE_SECONDS = 20.0  # A party that says nothing for this long has failed.
MOST_REQUEST_BYTES = 1 << 30
MOST_REPLY_BYTES = 2 << 30


class Greeting(Versioned, frozen=True):
    role: Role
    key: bytes
