// The selected clusters' rings: a bar to drag for each, and the presets.

const KEY_STEPS = { ArrowUp: 0.05, ArrowRight: 0.05, ArrowDown: -0.05, ArrowLeft: -0.05, PageUp: 0.25, PageDown: -0.25, End: 1, Home: -1 };
const KEY_PAUSE_MS = 250; // A run of key presses is one step in the history.
const PRESETS = {
  boundary: ["Boundary", "Mostly the unusual customers, far from the centre"],
  centre: ["Centre", "Mostly the typical customers, near the centre"],
  even: ["Even", "The same share of every ring"],
  all: ["All", "Every row"],
  none: ["None", "No row"],
};

// One ring of all the selected clusters together.
function pooled(view, ring) {
  const sizes = view.selected.map((index) => view.data.atlas.clusters[index].rings[ring]);
  const kept = sum(view.selected.map((index, place) => sizes[place] * view.rates[index][ring]));
  return { size: sum(sizes), kept, rate: kept / (sum(sizes) || 1) };
}

function ringBar(view, ring, disc) {
  const { size } = pooled(view, ring);
  const [value, level] = [html("span", { class: "value" }), html("i")];
  const track = html("div", { class: "track", role: "slider", "aria-valuemin": 0, "aria-valuemax": 100 }, level);
  const show = () => {
    const { kept, rate } = pooled(view, ring);
    value.textContent = size ? percent(rate) : "–";
    level.style.height = `${100 * rate}%`;
    disc.style.strokeOpacity = 0.07 + 0.93 * rate;
    const words = `${percent(rate)}, ${whole(kept)} of ${whole(size)} rows`;
    fill(track, { "aria-valuenow": Math.round(100 * rate), "aria-valuetext": words, title: words }, []);
  };
  const set = (rate) => {
    view.setRate(ring, Math.round(100 * Math.min(1, Math.max(0, rate))) / 100);
    show();
  };
  const follow = (event) => {
    const box = track.getBoundingClientRect();
    set((box.bottom - event.clientY) / box.height);
  };
  const handlers = {
    tabindex: 0,
    "data-focus": `ring ${ring}`,
    onpointerdown: (event) => {
      if (event.button !== 0) return;
      track.setPointerCapture(event.pointerId);
      follow(event);
    },
    onpointermove: (event) => track.hasPointerCapture(event.pointerId) && follow(event),
    onlostpointercapture: () => view.sendRates(),
    onkeydown: (event) => {
      if (!(event.key in KEY_STEPS)) return;
      event.preventDefault();
      set(pooled(view, ring).rate + KEY_STEPS[event.key]);
      view.timer = setTimeout(() => view.sendRates(), KEY_PAUSE_MS);
    },
  };
  const named = { "aria-label": `Ring ${ring + 1}`, "aria-orientation": "vertical", "aria-disabled": !size };
  fill(track, size ? { ...named, ...handlers } : named, []);
  show();
  const brief = (rows) => (rows < 10000 ? whole(rows) : `${whole(rows / 1000)}k`);
  return html(
    "div",
    { class: "ring", onpointerenter: () => disc.classList.add("lit"), onpointerleave: () => disc.classList.remove("lit") },
    value,
    track,
    html("small", {}, brief(size)),
  );
}

function presets(view) {
  const button = (name) => {
    const [title, meaning] = PRESETS[name];
    return html("button", { "data-focus": name, title: meaning, onclick: () => view.sendPreset(name) }, title);
  };
  const share = html("input", {
    type: "number",
    min: 0,
    max: 100,
    step: 5,
    value: Math.round(100 * view.share),
    "data-focus": "share",
    oninput: (event) => {
      if (event.target.value !== "") view.share = Math.min(100, Math.max(0, event.target.valueAsNumber)) / 100;
    },
  });
  return html(
    "div",
    { class: "presets" },
    html("label", {}, "Keep", share, "% from"),
    html("div", {}, ["boundary", "centre", "even"].map(button)),
    html("div", { class: "apart" }, ["all", "none"].map(button)),
  );
}

function chips(view) {
  const { clusters } = view.data.atlas;
  const chip = (text, label, pressed, onclick) =>
    html("button", { "aria-label": label, "aria-pressed": pressed, "data-focus": label, onclick }, text);
  const everything = view.selected.length === clusters.length;
  return html(
    "div",
    { class: "chips" },
    html("span", {}, "Apply to"),
    clusters.map((_, index) =>
      chip(index + 1, `Apply to cluster ${index + 1}`, view.selected.includes(index), () => view.select(index, true)),
    ),
    chip("all clusters", "Apply to all clusters", everything, () => view.selectAll(!everything)),
  );
}

function mixLine(atlas, chosen) {
  const rows = sum(chosen.map((cluster) => cluster.rows));
  const shares = atlas.outcomes.map((outcome, place) => ({ ...outcome, here: sum(chosen.map((one) => one.mix[place])) / rows }));
  const marked = shares.length === 2 ? shares[1] : shares.toSorted((a, b) => b.here - b.share - a.here + a.share)[0];
  const words = `${shorten(atlas.label, 24)} is “${shorten(marked.name, 24)}” for ${percent(marked.here)}`;
  return html(
    "div",
    { class: "mix" },
    html("div", {}, shares.toReversed().map(({ name, here, colour }) =>
      html("i", { title: `${name}: ${percent(here)}`, style: `width:${100 * here}%;background:${colour}` }),
    )),
    html("span", {}, `${words}, against ${percent(marked.share)} overall`),
  );
}

function ratePanel(view) {
  const { atlas } = view.data;
  const chosen = view.selected.map((index) => atlas.clusters[index]);
  const numbers = view.selected.map((index) => index + 1).toSorted((a, b) => a - b);
  const title = chosen.length === 1 ? `Cluster ${numbers}` : chosen.length > 4 ? `${chosen.length} clusters` : `Clusters ${numbers.join(", ")}`;
  const edge = (ring) => 50 * Math.sqrt(ring / chosen[0].rings.length);
  const discs = chosen[0].rings.map((_, ring) =>
    svg("circle", { r: (edge(ring) + edge(ring + 1)) / 2, "stroke-width": edge(ring + 1) - edge(ring) - (ring ? 0.6 : 0) }),
  );
  return [
    heading(
      [title, html("small", { class: "count" })],
      chosen.length === 1 ? chosen[0].sentence : "A bar or a preset sets the rates of all of them at once.",
    ),
    mixLine(atlas, chosen),
    html(
      "div",
      { class: "rings" },
      html("aside", {}, svg("svg", { viewBox: "-51 -51 102 102", "aria-hidden": true }, discs), "Drag a bar, or use the arrow keys, to keep more or less of a ring."),
      discs.map((disc, ring) => ringBar(view, ring, disc)),
      html("div", { class: "direction" }, html("span", {}, "← Centre: typical"), html("span", {}, "rows in each ring"), html("span", {}, "Boundary: unusual →")),
    ),
    presets(view),
    atlas.clusters.length > 1 && chips(view),
  ];
}
