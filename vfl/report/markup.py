"""The report's building blocks. Plain strings are always escaped; only `Markup` passes as it is."""

from collections.abc import Iterable, Sequence

from markupsafe import Markup

Cell = str | Markup


def joined(parts: Iterable[Cell]) -> Markup:
    return Markup("\n").join(parts)


def section(title: str, finding: str, *parts: Cell) -> Markup:
    layout = Markup('<section><header><h2>{}</h2><p class="finding">{}</p></header>\n{}</section>')
    return layout.format(title, finding, joined(parts))


def not_taken(title: str, explanation: str) -> Markup:
    return Markup('<section><header><h2>{}</h2><p class="absent">{}</p></header></section>').format(title, explanation)


def paragraph(words: str) -> Markup:
    return Markup("<p>{}</p>").format(words)


def notes(lines: Sequence[str]) -> Markup:
    items = joined(Markup("<li>{}</li>").format(line) for line in lines)
    return Markup('<ul class="notes">{}</ul>').format(items) if lines else Markup()


def code(lines: Iterable[Iterable[str]]) -> Markup:
    """A line wraps between its words, not at a dash inside one."""
    word = Markup("<span>{}</span>")
    return Markup("<pre>{}</pre>").format(joined(Markup(" ").join(map(word.format, line)) for line in lines))


def chip(name: str, colour: str) -> Markup:
    return Markup('<span class="chip"><i style="background:{}"></i>{}</span>').format(colour, name)


def explained(term: str, meaning: str) -> Markup:
    return Markup("{}<small>{}</small>").format(term, meaning)


def cards(items: Iterable[tuple[str, str, str]]) -> Markup:
    card = Markup("<div><span>{}</span><b>{}</b><small>{}</small></div>")
    return Markup('<div class="cards">{}</div>').format(joined(card.format(*item) for item in items))


def figure(caption: str, content: Cell) -> Markup:
    return Markup("<figure><figcaption>{}</figcaption>{}</figure>").format(caption, content)


def side_by_side(*figures: Cell) -> Markup:
    return Markup('<div class="pair">{}</div>').format(joined(figures))


def table(header: Sequence[str], rows: Iterable[Sequence[Cell]], align: str) -> Markup:
    """`align` has a letter for each column: l for words, r for numbers."""

    def line(cell: Markup, values: Sequence[Cell]) -> Markup:
        return Markup("<tr>{}</tr>").format(joined(cell.format(*pair) for pair in zip(align, values, strict=True)))

    head = line(Markup('<th class="{}">{}</th>'), header)
    body = joined(line(Markup('<td class="{}">{}</td>'), row) for row in rows)
    return Markup("<table><thead>{}</thead><tbody>{}</tbody></table>").format(head, body)
