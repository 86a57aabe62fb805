"""A served party as one host sees it: whom it agrees to work with, under which policy, and the record of it."""

import logging
import re
from collections.abc import Collection

from vfl import cluster, records
from vfl.data.tables import Table
from vfl.errors import InputError, MessageError, PartyError, PolicyError, VflError
from vfl.federation.cohort import Cohort
from vfl.federation.collaborator import Collaborator
from vfl.federation.endpoint import Doorkeeper, Endpoint, Opening, Reply, Step
from vfl.federation.guest import Guest
from vfl.federation.messages import COLLABORATOR, Envelope
from vfl.federation.policy import GuestPolicy
from vfl.federation.transcript import Transcript
from vfl.network.home import Home
from vfl.network.policy_file import read_policy
from vfl.network.vouching import VouchingCollaborator

log = logging.getLogger("vfl.server")

_JOB = re.compile(r"[0-9a-f]{32}")


class Session(Doorkeeper):
    """One host's endpoint at this server, with the audit log of all that passes through it."""

    def __init__(self, home: Home, host: str, party: Guest | Collaborator) -> None:
        self.endpoint = Endpoint(party, self)
        self._host = host
        self._card = home.card
        self._audit = home.audit_log(host)
        self._past_jobs = {entry.job for entry in self._audit.entries() if entry.event == "began"}
        self._open_jobs: dict[str, tuple[Transcript, set[tuple[str, str]]]] = {}

    def call(self, request: bytes) -> bytes:
        try:
            with cluster.working_for(self._card):
                return self.endpoint.call(request)
        except Exception as error:
            # Its text may quote this party's data, so it goes to this party's own log and no further.
            if not isinstance(error, VflError):
                log.exception("A request from '%s' could not be carried out.", self._host)
            reason = "It could not carry out the request. Its own log has the cause."
            return records.encode(Reply(error=(PartyError.__name__, reason)))

    def check(self, opening: Opening) -> None:
        """Raise unless this party will take that place in that roster."""
        raise NotImplementedError

    def admit(self, step: Step, opening: Opening) -> None:
        try:
            # Sealed mail is bound to its job, so a job that ran twice could be dealt the same masks twice.
            if not _JOB.fullmatch(step.job) or step.job in self._past_jobs:
                raise PartyError("It has seen this job before; it may have restarted. Run the job again.")
            self.check(opening)
        except VflError as error:
            self._audit.write("refused", detail=str(error))
            log.warning("Refused a job from '%s': %s", self._host, error)
            raise
        task = step.mail[0].name[:60] if step.mail else ""
        self._audit.write("began", step.job, f"{task} with {', '.join(opening.roster.guests)[:400]}")
        self._past_jobs.add(step.job)
        self._open_jobs[step.job] = Transcript(), set()

    def release(self, job: str, mail: list[Envelope]) -> None:
        transcript, announced = self._open_jobs[job]
        for envelope in mail:
            if (kind := (envelope.receiver, envelope.release)) not in announced:
                self._audit.write("releasing", job, f"{envelope.release} to {envelope.receiver[:60]}")
                announced.add(kind)
            transcript.enter(envelope)

    def end(self, job: str, outcome: str) -> None:
        traffic = self._open_jobs.pop(job)[0].traffic()
        self._audit.write("ended", job, outcome, traffic.crossings)
        log.info("Job %s from '%s': %r, %s bytes sent.", job[:8], self._host, outcome, f"{traffic.bytes:,}")


class GuestSession(Session):
    def __init__(self, home: Home, host: str, table: Table, collaborator: bytes | None) -> None:
        self._guest = _ServedGuest(lambda: table, home.work(host), GuestPolicy(), home.identity)
        self._policy_file = home.policy_file
        self._collaborator = collaborator
        super().__init__(home, host, self._guest)

    def check(self, opening: Opening) -> None:
        if opening.you == COLLABORATOR:
            raise MessageError("It is a guest, and cannot be the collaborator.")
        if opening.roster.keys.get(COLLABORATOR) not in (None, self._collaborator):
            raise PolicyError(
                "This is not a collaborator that it trusts. It must start its server with --collaborator and the "
                "card of this one; or load the data without a collaborator."
            )
        try:
            self._guest.policy = read_policy(self._policy_file, list(self._guest.table.features.columns))
        except InputError as error:
            log.error("%s", error)
            raise PolicyError("Its policy file has a mistake, so it releases nothing. Its own log has it.") from None


class CollaboratorSession(Session):
    def __init__(self, home: Home, host: str, guests: Collection[bytes]) -> None:
        super().__init__(home, host, VouchingCollaborator(home.work(host), home.identity, guests))

    def check(self, opening: Opening) -> None:
        if opening.you != COLLABORATOR:
            raise MessageError("It is a collaborator, and cannot be a guest.")


class _ServedGuest(Guest):
    """Its policy can change after the data is aligned, but the bins that were made then cannot."""

    def remember(self, cohort: Cohort) -> None:
        cohort.vault.put("min-group", self.policy.min_group)
        super().remember(cohort)

    def cohort(self, dataset: str) -> Cohort:
        cohort = super().cohort(dataset)
        if self.policy.min_group > (cohort.vault.get("min-group", int) or 0):
            raise PolicyError("It has raised its minimum group size since this data was aligned. Load the data again.")
        return cohort
