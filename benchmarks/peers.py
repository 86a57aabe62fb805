"""Time FATE and SecretFlow on the work that the targets are set against, each in its own environment.

    python benchmarks/peers.py --fate PYTHON --secretflow PYTHON [--shared ../shared] [--rows N] [JOB ...]

The drivers, and how to install each peer, are in the shared folder's `peers/`. The seconds are each driver's own clock,
which leaves out start-up and, for SecretFlow, key generation. FATE uses no sockets, and SecretFlow only 127.0.0.1.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

TRAINING_ROWS = 10_000
PSI_ROWS = 100_000
_TIMEOUT_SECONDS = 1_800
_FATE_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "PYTHONWARNINGS": "ignore", "HF_HUB_OFFLINE": "1"}


@dataclass(frozen=True)
class PeerResult:
    seconds: float
    auc: float | None = None


def fate_logistic(shared: Path, python: Path, rows: int = TRAINING_ROWS) -> PeerResult:
    """Coordinated logistic regression under 2048-bit Paillier, for two epochs."""
    options = ["--algo", "lr", "--bits", "2048", "--rounds", "2", "--batch", str(min(rows, 2_000))]
    result = _fate(shared, python, rows, ["arbiter:10000", *options])
    return PeerResult(result["fit_wall_s"], result["test_auc"])


def fate_psi(shared: Path, python: Path, rows: int = PSI_ROWS) -> PeerResult:
    """Elliptic-curve intersection of two lists of ids that have half in common."""
    result = _fate(shared, python, rows, ["--algo", "psi"])
    if result["common"] != rows - rows // 2:
        raise RuntimeError(f"FATE found {result['common']} common ids, not {rows - rows // 2}.")
    return PeerResult(result["wall_s"])


def secretflow_cheetah(shared: Path, python: Path, rows: int = TRAINING_ROWS) -> PeerResult:
    """Secret-shared logistic regression without a dealer, for six epochs."""
    return _secretflow(shared, python, rows, ["--algo", "sslr", "--protocol", "CHEETAH", "--rounds", "6"])


def secretflow_semi2k(shared: Path, python: Path, rows: int = TRAINING_ROWS) -> PeerResult:
    """Secret-shared logistic regression with a dealer, for twenty epochs."""
    return _secretflow(shared, python, rows, ["--algo", "sslr", "--protocol", "SEMI2K", "--rounds", "20"])


def secretflow_boosting(shared: Path, python: Path, rows: int = TRAINING_ROWS) -> PeerResult:
    """Twenty trees of depth 3 under 2048-bit Okamoto-Uchiyama."""
    return _secretflow(shared, python, rows, ["--algo", "sgb", "--schema", "ou", "--rounds", "20"])


def write_inputs(shared: Path, folder: Path) -> tuple[Path, Path]:
    """The label holder's file (id, y, 13 features) and the partner's (id, 10 features)."""
    subprocess.run([sys.executable, shared / "peers" / "make_inputs.py", folder], check=True)
    return folder / "labelled.csv", folder / "partner.csv"


def _fate(shared: Path, python: Path, rows: int, options: list[str]) -> dict:
    arguments = ["--log_level", "ERROR", "--parties", "guest:9999", "host:10000", *options]
    return _run(shared, python, "fate_train.py", rows, arguments, _FATE_ENVIRONMENT, scratch_option="--data_dir")


def _secretflow(shared: Path, python: Path, rows: int, options: list[str]) -> PeerResult:
    result = _run(shared, python, "secretflow_train.py", rows, [*options, "--batch", str(min(rows, 2_000))], {})
    return PeerResult(result["wall_s"], result["test_auc"])


def _run(
    shared: Path,
    python: Path,
    driver: str,
    rows: int,
    arguments: list[str],
    environment: dict[str, str],
    scratch_option: str | None = None,
) -> dict:
    """What the label holder reports. The peers call that party the guest."""
    with tempfile.TemporaryDirectory() as scratch:
        labelled, partner = write_inputs(shared, Path(scratch))
        command = [python.absolute(), shared.absolute() / "peers" / driver, *arguments]
        command += ["--rows", str(rows), "--guest", labelled, "--host", partner]
        if scratch_option:
            command += [scratch_option, Path(scratch, "data")]
        log = Path(scratch, "log")
        with log.open("wb") as sink:
            process = subprocess.Popen(
                command, cwd=scratch, env=os.environ | environment, stdout=sink, stderr=sink, start_new_session=True
            )
        try:
            process.wait(_TIMEOUT_SECONDS)
        finally:
            # A driver's workers can outlive it, and would slow whatever is timed next.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        output = log.read_text(errors="replace")
    for report in output.split("RESULT ")[1:]:
        with suppress(json.JSONDecodeError):
            result, _ = json.JSONDecoder().raw_decode(report, report.find("{"))
            if result["role"] == "guest":
                return result
    raise RuntimeError(f"{driver} gave no result. Its output ends:\n{output[-3_000:]}")


def main() -> None:
    functions = (fate_logistic, fate_psi, secretflow_cheetah, secretflow_semi2k, secretflow_boosting)
    jobs = {function.__name__: function for function in functions}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"any of {', '.join(jobs)}; all by default")
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--fate", type=Path, help="the Python of FATE's environment")
    parser.add_argument("--secretflow", type=Path, help="the Python of SecretFlow's environment")
    parser.add_argument("--rows", type=int, help="another number of rows, for a quick trial")
    arguments = parser.parse_args()
    pythons = {name: getattr(arguments, name.split("_")[0]) for name in jobs}
    chosen = arguments.jobs or [name for name in jobs if pythons[name]]
    if not chosen or not all(pythons.get(name) for name in chosen):
        parser.error(f"give --fate or --secretflow for each job, from {', '.join(jobs)}")
    size = {"rows": arguments.rows} if arguments.rows else {}
    for name in chosen:
        print(json.dumps({"job": name, **asdict(jobs[name](arguments.shared, pythons[name], **size))}), flush=True)


if __name__ == "__main__":
    main()
