"""Training the split network. In each step a guest sends embeddings, and gets back its summed, noised gradient."""

import math
from typing import ClassVar

import msgspec
import numpy as np

from vfl import workers
from vfl.errors import InputError
from vfl.federation.guest import Guest
from vfl.federation.messages import HOST, Message, Release
from vfl.federation.net import Net
from vfl.federation.policy import GuestPolicy
from vfl.federation.shares.dealer import need_collaborator
from vfl.federation.shares.masked import check_memory
from vfl.models.fitting import Fit, Half, Lesson, Seat
from vfl.models.neural import accounting
from vfl.models.neural.halves import GuestLayer, HostLayers, Received, party_shares, send_embeddings
from vfl.models.neural.inputs import Encoder, OneHot, fit_encoder, row_blocks
from vfl.models.neural.layers import (
    GUEST_UNITS,
    Gradient,
    Objective,
    Top,
    start_top,
    start_weights,
)
from vfl.models.neural.optimiser import Brake, Optimiser, default_rate
from vfl.models.neural.schedule import Schedule, check_epsilon, choose_epsilon, count_batches, default_steps
from vfl.models.neural.updates import Mechanism, mask_inputs, receive_update, send_updates
from vfl.progress import checkpoint, report

_CLIPPED_ERROR = {"binary": 0.5, "multiclass": 0.7, "regression": 1.0}  # Roughly where a row starts to be clipped.
_DROWNING_NOISINESS = 15
_IMPORTANCE_ROWS = 5000
_TYPICAL_BINS = 12


class Conditions(Message, frozen=True):
    """A guest's answer to the task: how many columns it brings, and its ε if it states one."""

    release: ClassVar[Release] = Release.SETTINGS
    columns: int
    epsilon: float | None


class InputWidth(Message, frozen=True):
    release: ClassVar[Release] = Release.SETTINGS
    bins: int


class SplitNetwork(Fit, frozen=True):
    """The host's local model never leaves it, and trains without noise."""

    epsilon: float | None = None
    noise: bool = True
    learning_rate: float | None = None
    iterations: int | None = None

    async def guest(self, net: Net, guest: Guest) -> None:
        # Refuse before the request enters the guest's history.
        guest.permit(Release.EMBEDDINGS)
        if self.epsilon or not self.noise:
            check_epsilon(guest.policy, self.epsilon)
        await Fit.guest(self, net, guest)

    async def fit(self, net: Net, seat: Seat) -> Half:
        if seat.lesson:
            return await self._fit_host(net, seat, seat.lesson)
        assert seat.policy
        return await self._fit_guest(net, seat, seat.policy)

    def estimate(self, widths: dict[str, int], *, warm: bool) -> tuple[float, int]:
        rows, guests = len(self.plan.rows), len(widths) - 1
        seen = (self.iterations or default_steps(rows, noisy=self.noise)) * rows / count_batches(rows)
        bins = _TYPICAL_BINS * (sum(widths.values()) - widths[HOST])
        seconds = 0.5 + 1.5 * (self.noise and guests > 0) + seen * (1e-6 + 1.8e-6 * guests + 2e-8 * bins)
        masked_rows = seen if count_batches(rows) > 1 else rows
        return seconds, int(6 * GUEST_UNITS * guests * seen + 4 * bins * masked_rows)

    async def _fit_guest(self, net: Net, seat: Seat, policy: GuestPolicy) -> Half:
        net.send(HOST, Conditions(len(seat.columns), policy.epsilon))
        schedule = await net.receive(HOST, Schedule)
        check_epsilon(policy, schedule.noise.epsilon if schedule.noise else None)
        encoder, inputs = self._encode(seat, schedule)
        policy.check_width(len(inputs), sum(encoder.sizes))
        net.send(HOST, InputWidth(sum(encoder.sizes)))
        weights = start_weights(encoder.sizes, GUEST_UNITS, self._random(net))
        optimiser = self._optimiser([weights], encoder, inputs, schedule)
        widths, batches = dict.fromkeys(net.roster.guests, sum(encoder.sizes)), schedule.batches
        for step in range(schedule.steps):
            batch = inputs[batches[step % len(batches)]]
            if step == 0 or len(batches) > 1:
                matrix = (await mask_inputs(net, widths, batch))[net.me]
            send_embeddings(net, batch, weights)
            optimiser.step(step, [await receive_update(net, matrix, noisy=schedule.noise is not None) / len(batch)])
        return GuestLayer(encoder, weights)

    async def _fit_host(self, net: Net, seat: Seat, lesson: Lesson) -> Half:
        plan, guests = self.plan, list(net.roster.guests)
        schedule, guest_columns = await self._agree(net, seat, lesson)
        encoder, inputs = self._encode(seat, schedule)
        widths = {guest: sent.bins for guest, sent in (await net.gather(InputWidth)).items()}
        batches, noise = schedule.batches, schedule.noise
        batch_rows = math.ceil(len(inputs) / len(batches))
        check_memory(batch_rows * (4 * sum(widths.values()) + 4000 * len(guests)), "Use fewer guests or columns.")

        top = start_top(encoder.sizes, len(guests), plan.outputs, min(1.0, schedule.noisiness), self._random(net))
        optimiser = self._optimiser(top.arrays, encoder, inputs, schedule)
        clip, mechanism = None, None
        if noise:
            clip = _CLIPPED_ERROR[plan.label_kind] * math.sqrt(schedule.columns)
            size = sum(array.size for array in top.arrays)
            mechanism = Mechanism.make(clip, noise.spending.update_multiplier, batch_rows, size)
        objective, brake = Objective(plan.label_kind, guest_columns, clip), Brake()
        labels = lesson.labels[plan.rows]
        weights = (np.ones(len(labels)) if lesson.weights is None else lesson.weights).astype(np.float32)

        for step in range(schedule.steps):
            rows = batches[step % len(batches)]
            batch = inputs[rows]
            # With several batches, masking each again costs little beside its product, and keeps only one in memory.
            if step == 0 or len(batches) > 1:
                matrices = {}
                matrices = await mask_inputs(net, widths, batch)
            received = await Received.of(net, guests, len(batch))
            loss, sums, derivatives = _batch_gradient(objective, top, batch, received, labels[rows], weights[rows])
            if not noise:
                brake.see(loss)
                derivatives *= brake.factor
                sums = [total * brake.factor for total in sums]
            elif step % len(batches) == 0:
                so_far = msgspec.structs.replace(noise.spending, passes=step // len(batches) + 1)
                accounting.record(seat.cohort.vault, plan.run, so_far)
            await send_updates(net, matrices, derivatives, mechanism)
            del derivatives
            optimiser.step(step, [total / len(batch) for total in (mechanism.noised(sums) if mechanism else sums)])
            checkpoint()
            if guests:
                report(
                    f"Learning, step {step + 1} of {schedule.steps}", 0.08 + 0.87 * (step + 1) / schedule.steps, loss
                )

        sample = slice(0, min(len(batch), _IMPORTANCE_ROWS))
        shares = party_shares(top, batch[sample], received[sample], guests)
        spent = accounting.epsilon_of([noise.spending]) if noise else None
        return HostLayers(encoder, top, guests, plan.label_kind != "regression", spent, shares)

    async def _agree(self, net: Net, seat: Seat, lesson: Lesson) -> tuple[Schedule, list[int]]:
        """The schedule, and each guest's number of columns."""
        terms, epsilon = await net.gather(Conditions), None
        if terms:
            need_collaborator(net)
            if self.noise:
                stated = {guest: own.epsilon for guest, own in terms.items()}
                epsilon = choose_epsilon(self.epsilon, stated, lesson.notes)
            else:
                lesson.notes.append("This run added no noise, so the guests' updates can give away your labels.")
        columns = [own.columns for own in terms.values()]
        schedule = Schedule.make(len(self.plan.rows), len(seat.columns) + sum(columns), self.iterations, epsilon)
        if schedule.noisiness > _DROWNING_NOISINESS:
            lesson.notes.append(
                f"{schedule.rows:,} rows are few for ε = {epsilon:g}, so the noise hides much of what there is to "
                "learn. Use more rows, fewer columns or another model."
            )
        net.broadcast(schedule)
        return schedule, columns

    def _encode(self, seat: Seat, schedule: Schedule) -> tuple[Encoder, OneHot]:
        features = seat.cohort.frame(self.plan.rows)
        encoder = fit_encoder(seat, features, schedule)
        return encoder, encoder.encode(features)

    def _optimiser(self, weights: list[np.ndarray], encoder: Encoder, inputs: OneHot, schedule: Schedule) -> Optimiser:
        rate = self.learning_rate or default_rate(schedule, self.plan.label_kind)
        return Optimiser(weights, encoder, inputs, schedule, rate)

    def _random(self, net: Net) -> np.random.Generator:
        """For the starting weights only."""
        return np.random.default_rng([self.plan.seed, net.roster.parties.index(net.me)])


def _batch_gradient(
    objective: Objective, top: Top, own: OneHot, received: Received, labels: np.ndarray, weights: np.ndarray
) -> tuple[float, list[np.ndarray], np.ndarray]:
    """The mean loss, the host's summed gradients, and the derivatives at the embeddings as guests × units × rows."""
    loss, sums = 0.0, [np.zeros(array.shape) for array in top.arrays]
    derivatives = np.empty((len(top.mixing), len(own)), np.float32)

    def work(rows: slice) -> Gradient:
        with np.errstate(over="ignore", invalid="ignore"):
            gradient = objective.gradient(top, own[rows], received[rows], labels[rows], weights[rows])
        derivatives[:, rows] = gradient.embeddings.T
        return gradient

    with workers.one_thread_a_product():
        for gradient in workers.in_threads(work, [(rows,) for rows in row_blocks(len(own))]):
            loss += gradient.loss
            for total, part in zip(sums, gradient.top, strict=True):
                total[...] += part
    if not (math.isfinite(loss) and all(np.isfinite(total).all() for total in sums)):
        raise InputError("Training diverged. Lower the learning rate, or leave it unset.")
    mean_loss = loss / len(own) * (2 if objective.kind == "regression" else 1)
    return mean_loss, sums, derivatives.reshape(-1, GUEST_UNITS, len(own))
