"""A guest's policy as a TOML file that its staff can read and edit."""

import json
import tomllib
from pathlib import Path

import msgspec

from vfl.data.cells import quoted
from vfl.data.names import find_column
from vfl.errors import InputError
from vfl.federation.policy import GuestPolicy
from vfl.store.files import write_atomically

_HEADING = "# What this guest lets leave it. A change applies from the next job, with no restart.\n"
_EXPLANATIONS = {
    "columns": "The columns on offer. Hosts know them only by number. Delete a line to withdraw one.",
    "allow": 'Releases that say much about single customers: "embeddings" (neural networks), "components" (PCA).',
    "min_group": "No count or sum covers fewer customers, and two requests may not differ by fewer.",
    "min_columns": "A model must use at least this many of the columns, or its scores would give them away.",
    "rows_per_column": "Training needs at least this many rows for each encoded column.",
    "score_step": "Scores are rounded to a multiple of this before they leave.",
    "max_similar_requests": "How many of a host's requests may nearly repeat an earlier one.",
    "max_scored_ids": "How many scores a host may have in all, validation rows included. Unset, there is no cap.",
    "epsilon": "The most privacy loss (ε) that it accepts in one neural network. Unset, the host chooses.",
}
_EXAMPLES = {"max_scored_ids": 1_000_000, "epsilon": 1.0}


def write_policy(path: Path, policy: GuestPolicy) -> None:
    parts = [_HEADING]
    for name, value in msgspec.structs.asdict(policy).items():
        comment = f"# {_EXPLANATIONS[name]}\n" if name in _EXPLANATIONS else ""
        setting = f"# {name} = {_EXAMPLES.get(name, '')}" if value is None else f"{name} = {_as_toml(value)}"
        parts.append(f"{comment}{setting}\n")
    write_atomically(path, "\n".join(parts).encode())


def read_policy(path: Path, columns: list[str]) -> GuestPolicy:
    """A misspelt rule or column is an error, since ignoring it could release what it was meant to hold back."""
    try:
        rules = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        policy = msgspec.convert({name.lower(): value for name, value in rules.items()}, GuestPolicy)
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise InputError(
            f"The policy in {path} cannot be used: {error}. The rules are {', '.join(GuestPolicy.__struct_fields__)}."
        ) from error
    if policy.columns is None:
        return policy
    found = {name: find_column(columns, name, "The policy") for name in policy.columns}
    if missing := [name for name, match in found.items() if match is None]:
        raise InputError(f"The policy in {path} offers {quoted(missing)}, which the table lacks. Correct `columns`.")
    return msgspec.structs.replace(policy, columns=tuple(found.values()))


def _as_toml(value: object) -> str:
    if isinstance(value, tuple) and value:
        return "[\n" + "".join(f"  {_as_toml(item)},\n" for item in value) + "]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
