// Shared by the other files, which are joined into one module. Text only ever enters the page as text nodes.

const TURN = 2 * Math.PI;
const LEAST_SPAN = 0.1; // Of a history line, so that a change in the third decimal looks as small as it is.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child !== null && child !== false));
  return element;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const sum = (values) => values.reduce((total, value) => total + value, 0);
const whole = (value) => Math.round(value).toLocaleString("en");
const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);
const shorten = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);
const polar = (radius, turn) => [radius * Math.sin(TURN * turn), -radius * Math.cos(TURN * turn)];
const keyed = (colour, text) => html("span", { class: "key" }, html("i", { style: `background:${colour}` }), text);
const heading = (title, ...explanation) => html("header", {}, html("h3", {}, title), html("p", {}, ...explanation));

// A figure with its history over the user's steps.
function card({ name, title, value, note, history }) {
  const known = history.filter((point) => point.value !== null);
  const values = known.map((point) => point.value);
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const places = known.map((point, index) => [
    4 + (84 * index) / (known.length - 1),
    16 - (24 * (point.value - (low + high) / 2)) / Math.max(high - low, LEAST_SPAN),
  ]);
  const line =
    known.length > 1 &&
    svg(
      "svg",
      { viewBox: "0 0 92 32", role: "img", "aria-label": `${title} over your steps` },
      svg("polyline", { points: places.join(" ") }),
      places.map(([cx, cy], index) =>
        svg("circle", { cx, cy, r: index === known.length - 1 ? 3.2 : 2 }, svg("title", {}, known[index].text)),
      ),
    );
  return html(
    "div",
    { class: `card ${name}` },
    html("span", {}, title),
    html("div", {}, html("b", {}, value), line),
    html("small", {}, note),
  );
}
