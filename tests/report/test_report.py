import re
import shlex

import pytest
from bs4 import BeautifulSoup

from tests.dashboard import chromium
from tests.helpers import load_project, make_tables, wiretap
from vfl import InputError, Project
from vfl.cli import main
from vfl.display import palette
from vfl.federation.messages import MEANINGS

HOSTILE = "</td><script>alert(1)</script><img src=x> {0} $(id)"


def read(project, **options):
    with wiretap() as heard:
        page = BeautifulSoup(project.report(**options), "html.parser")
    assert not heard
    return page


def sections(page):
    return {section.h2.text: " ".join(section.text.split()) for section in page.find_all("section")}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """Every step taken, with markup in a column's name, the label's name and a class."""
    folder = tmp_path_factory.mktemp("finished")
    host, guests = make_tables(2000, (4, 4, 3))
    host = host.rename(columns={"h0": HOSTILE, "y": f"y{HOSTILE}"}).replace("yes", "<b>yes</b>")
    files = {"host": folder / "host.csv", "R&D": folder / "a.csv", "b": folder / "b.csv"}
    for table, path in zip([host, *guests.values()], files.values(), strict=True):
        table.to_csv(path, index=False)
    project = Project(folder / "project")
    guest_files = {name: path for name, path in files.items() if name != "host"}
    project.load(files["host"], guest_files, id="id", label=f"y{HOSTILE}", positive="<b>yes</b>", validation_share=0.25)
    project.features(protection="shares")
    project.select({"host": [HOSTILE, "h1", "h2"]})
    project.sample(900, seed=3)
    project.train(protection="shares", seed=5)
    project.predict(files["host"], max_calls=1200, price=0.5)
    project.ledger(settle=True, budget=777, rule="rank")
    project.files = files
    return project


def test_the_report_states_what_the_project_recorded(finished):
    page, run, batch = read(finished), finished.run(), finished.scoring()
    said = sections(page)
    assert f"from {run.local['auc']:.3f} to {run.federated['auc']:.3f}" in said["Lift"]
    assert "10 of 11 usable" in said["Features"]
    assert "900 of the 1,500" in said["Sample"]
    assert f"{batch.skipped:,} of 2,000 calls to the partners were saved" in said["Savings"]
    assert all(f"{tokens:,}" in said["Payouts"] for tokens in finished.book().balances.values())
    assert finished.book().seals[-1] in said["Payouts"]
    crossed = {crossing.release for exchange in finished.transcript() for crossing in exchange.traffic.crossings}
    assert {release for release, meaning in MEANINGS.items() if meaning in said["What was disclosed"]} == crossed
    assert "unbounded" in said["Privacy spent"]
    assert set(palette.parties(finished.dataset).values()) <= {bar["fill"] for bar in page.find_all("rect")}


def test_users_text_stays_text_and_nothing_is_fetched_or_given_away(finished):
    page = read(finished)
    assert HOSTILE in sections(page)["Features"]
    assert "<b>yes</b>" in sections(page)["Lift"]
    assert not page.select("script, img, link, iframe, a, [src], [href]")
    assert not re.search(r"url\(|@import", str(page))
    assert not re.search(r"\bc\d{7}\b|\ba[0-3]\b", page.main.text), "a customer's id or a guest's column name"


def test_the_commands_repeat_the_run(finished, tmp_path):
    files = finished.files
    places = {"PROJECT": str(tmp_path / "again"), "--out=scores.csv": f"--out={tmp_path}/scores.csv"}
    places |= {f"--{flag}=FILE": f"--{flag}={files['host']}" for flag in ("host", "rows")}
    places |= {f"--guest={name}=FILE": f"--guest={name}={path}" for name, path in files.items()}
    for line in read(finished).pre.text.splitlines():
        words = [places.get(word, word) for word in shlex.split(line)[1:]]
        assert main(words + ["--protection=shares"] * (words[0] == "features")) == 0
    again = Project(tmp_path / "again")
    first, second = finished.run(), again.run()
    assert (second.settings, second.selection, second.rows_digest) == (
        first.settings,
        first.selection,
        first.rows_digest,
    )
    assert second.federated == pytest.approx(first.federated, abs=0.01)
    assert again.scoring().skipped == finished.scoring().skipped
    assert again.ledger().round.terms == finished.ledger().round.terms


@pytest.mark.parametrize("kind", ["binary", "multiclass", "regression"])
def test_steps_not_taken_say_so(tmp_path, kind):
    project = load_project(tmp_path, *make_tables(1500, (0, 3), kind=kind))
    page = read(project)
    absent = [section.h2.text for section in page.select("section:has(.absent)")]
    assert absent == ["Lift", "Sample", "Savings", "Payouts", "Privacy spent"]
    assert "not been rated" in sections(page)["Features"]
    project.train(protection="shares")
    assert "not settled" in sections(read(project))["Payouts"]
    project.train(local_only=True)
    assert "Your data alone gives" in sections(read(project))["Lift"]
    assert "The partner raises" in sections(read(project, run=1))["Lift"]
    assert project.book().entries == []


def test_a_network_reports_its_epsilon_without_being_valued(tmp_path):
    project = load_project(tmp_path, *make_tables(800), allow=["embeddings"])
    project.train(model="neural", epsilon=2.0, iterations=5)
    said = sections(read(project))
    assert "The project has spent ε = 2." in said["Privacy spent"]
    assert "Nothing has been settled" in said["Payouts"]


def test_the_verb_writes_the_file_or_names_the_cause(finished, tmp_path, capsys):
    assert main(["report", str(finished.folder), "--out", str(tmp_path / "new" / "report.html")]) == 0
    assert (tmp_path / "new" / "report.html").read_text("utf-8") == finished.report()
    assert main(["report", str(finished.folder), "--out", str(tmp_path / "report.pdf")]) == 2
    assert "prints it to PDF" in capsys.readouterr().err
    with pytest.raises(InputError, match="No data is loaded"):
        Project(tmp_path / "empty").report()


@pytest.mark.browser
def test_it_fits_the_width_of_a_printed_page(finished):
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 680, "height": 1000})
        page.emulate_media(media="print")
        page.set_content(finished.report())
        assert page.evaluate("document.documentElement.scrollWidth") == 680
        assert 2 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 5
