// Users' text goes in through text nodes and attributes only.
const BADGES = {
  leak: ["leak?", "Alone, this column all but gives the answer. Was it recorded after the outcome?"],
  high: ["high in all", "Every method puts it in the top third."],
  mixed: ["disputed", "The methods disagree: some rate it far higher than others."],
};
const SHADES = { none: 6, weak: 24, medium: 52, strong: 92 };
const NAME = -1;
const views = new WeakMap();

function make(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value != null) element.setAttribute(name, value);
  }
  element.append(...children.filter((child) => child));
  return element;
}

const tint = (colour, percent) => `background: color-mix(in srgb, ${colour} ${percent}%, transparent)`;
const hint = (...lines) => lines.filter((line) => line).join("\n");

function heatMap(view) {
  const { data, sort } = view;
  const kept = view.selected.get(data.host);
  const heading = (column, title, meaning) => {
    const order = sort.column !== column ? "none" : sort.down ? "descending" : "ascending";
    const onclick = () => {
      view.sort = { column, down: sort.column === column ? !sort.down : column !== NAME };
      draw(view);
    };
    return make("th", { "aria-sort": order }, make("button", { title: meaning, onclick, "data-at": `sort${column}` }, title));
  };
  const before = (a, b) => (sort.column === NAME ? a.id.localeCompare(b.id) : a.scores[sort.column] - b.scores[sort.column]);
  const rows = [...data.rows].sort((a, b) => (sort.down ? before(b, a) : before(a, b))).map((row) => {
    const on = kept.has(row.id);
    const [scores, average] = [row.scores.slice(0, -1), row.scores.at(-1)];
    const [low, high] = [Math.min(...scores), Math.max(...scores)];
    const box = make("input", { type: "checkbox", checked: on ? "" : null, "aria-label": row.id, "data-at": `own ${row.id}` });
    const badge = row.badge && make("em", { class: row.badge, title: BADGES[row.badge][1] }, BADGES[row.badge][0]);
    const title = hint(row.id, !on && row.reason && `Left out: ${row.reason}`);
    const cell = (score) => make("td", { class: score > 0.78 ? "heat deep" : "heat", style: tint(data.colour, 4 + 96 * score) }, score.toFixed(2));
    const range = make("span", { class: "range" },
      make("i", { style: `left: ${100 * low}%; width: ${100 * (high - low)}%` }),
      make("b", { style: `left: ${100 * average}%; background: ${data.colour}` }));
    return make("tr", { class: on ? "" : "off", title, onclick: () => toggle(view, data.host, row.id) },
      make("td", {}, make("div", { class: "name" }, box, make("span", {}, row.id), badge)),
      ...scores.map(cell),
      make("td", {}, make("div", { class: "average" }, average.toFixed(2), range)));
  });
  const head = make("tr", {}, heading(NAME, "Column", "Sort by name"), ...data.methods.map((method, place) => heading(place, ...method)));
  return make("section", { class: "own" },
    make("header", {}, make("h3", {}, "Your columns"), allOrNone(view, data.host, data.rows)),
    make("p", {}, rows.length ? "Five ways to rate a column, each from 0 (worst) to 1 (best). Click a heading to sort." : "You hold only the outcome, so the model learns from your partners' columns."),
    rows.length && make("div", { class: "scroll" }, make("table", {}, make("thead", {}, head), make("tbody", {}, ...rows))));
}

function tiles(view) {
  const { data } = view;
  const group = (guest) => {
    const kept = view.selected.get(guest.name);
    const tile = (one) => {
      const on = kept.has(one.id);
      const title = hint(`${one.id}: ${data.measure} ${one.value.toFixed(3)} (${one.grade})`, one.twin, !on && one.reason && `Left out: ${one.reason}`);
      const attributes = { class: `tile ${one.grade}`, "aria-pressed": on, "aria-label": title, title, "data-at": `their ${one.id}` };
      return make("button", { ...attributes, style: on ? tint(guest.colour, SHADES[one.grade]) : null, onclick: () => toggle(view, guest.name, one.id) },
        make("small", {}, `#${one.number}`), make("b", {}, one.value.toFixed(2)), one.mark && make("em", {}, one.mark));
    };
    const short = kept.size > 0 && kept.size < guest.minimum;
    const count = `${kept.size} of ${guest.tiles.length}` + (short ? ` · needs ${guest.minimum}, or none` : "");
    return make("div", { class: "guest" },
      make("header", {},
        make("h4", {}, make("i", { style: `background: ${guest.colour}` }), guest.title),
        make("span", { class: short ? "short" : "" }, count),
        allOrNone(view, guest.name, guest.tiles)),
      make("div", { class: "tiles" }, ...guest.tiles.map(tile)));
  };
  const key = Object.entries(SHADES).map(([grade, shade]) => make("span", {}, make("i", { style: tint("#8b93a7", shade) }), grade));
  return make("section", { class: "theirs" },
    make("header", {}, make("h3", {}, "Partners' columns")),
    make("p", {}, `Names stay secret. Each tile shows how much a column tells about the outcome (${data.measure}).`),
    make("div", { class: "scroll" }, ...data.guests.map(group)),
    make("div", { class: "key" }, ...key, make("span", {}, make("i", { class: "dropped" }), "not selected")));
}

function allOrNone(view, party, columns) {
  const link = (label, ids) => make("button", { class: "link", "data-at": `${label} ${party}`, onclick: () => send(view, party, new Set(ids)) }, label);
  return columns.length && make("nav", {}, link("All", columns.map((column) => column.id)), link("None", []));
}

function toggle(view, party, id) {
  const kept = view.selected.get(party);
  if (!kept.delete(id)) kept.add(id);
  send(view, party, kept);
}

function send(view, party, kept) {
  view.selected.set(party, kept);
  view.click = Math.max(Date.now(), view.click + 1);
  draw(view);
  view.setStateValue("picked", { click: view.click, columns: [...view.selected].map(([name, ids]) => [name, [...ids]]) });
}

function draw(view) {
  const { root, data } = view;
  const focused = root.getRootNode().activeElement?.dataset?.at;
  const scrolled = [...root.querySelectorAll(".scroll")].map((box) => box.scrollTop);
  const problem = data.problem && make("div", { class: "problem", role: "alert" }, make("b", {}, "Not saved. "), data.problem);
  root.replaceChildren(make("div", { class: "sides" }, heatMap(view), tiles(view)), problem || "");
  root.querySelectorAll(".scroll").forEach((box, place) => (box.scrollTop = scrolled[place] ?? 0));
  [...root.querySelectorAll("[data-at]")].find((element) => element.dataset.at === focused)?.focus({ preventScroll: true });
}

export default function ({ data, parentElement, setStateValue }) {
  if (!views.has(parentElement)) {
    const root = parentElement.appendChild(make("div", { class: "picker" }));
    views.set(parentElement, { root, click: 0, sort: { column: data.methods.length - 1, down: true } });
  }
  const view = Object.assign(views.get(parentElement), { data, setStateValue });
  // An answer to an earlier click must not undo a later one.
  if (data.echo >= view.click) view.selected = new Map(data.selected.map(([party, ids]) => [party, new Set(ids)]));
  draw(view);
}
