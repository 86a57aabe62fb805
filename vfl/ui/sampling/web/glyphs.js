// The map of clusters, and the enlarged view of one.

const MAP_SCALE = 400;
const RADAR_HUB = 0.1;
const FEW_FEATURES = 9;
const FEW_CATEGORIES = 5;

// Square roots keep a mild cluster's shape readable beside an extreme one's.
const reach = (distance, farthest) => RADAR_HUB + (1 - RADAR_HUB) * Math.sqrt(distance / farthest);

function radarShape(atlas, index, radius) {
  const axes = atlas.features.filter((feature) => feature.onRadar);
  const points = axes.flatMap((feature, place) => {
    const tip = polar(radius * reach(feature.distances[index], atlas.farthest), place / axes.length);
    const hubs = axes.length < 3 ? [0.25, 0.75].map((part) => polar(radius * RADAR_HUB, (place + part) / axes.length)) : [];
    return [tip, ...hubs];
  });
  return svg("polygon", { class: "shape", points: points.join(" ") });
}

function mixRing(atlas, cluster, radius, width) {
  let start = 0;
  const arcs = atlas.outcomes.map((outcome, place) => [outcome, cluster.mix[place] / cluster.rows]).reverse();
  return arcs.map(([outcome, share]) => {
    const dashes = { pathLength: 1, "stroke-dasharray": `${share} 1`, "stroke-dashoffset": -start };
    start += share;
    const stroke = { fill: "none", stroke: outcome.colour, "stroke-width": width, transform: "rotate(-90)" };
    return svg("circle", { r: radius - width / 2, ...dashes, ...stroke });
  });
}

function glyph(view, cluster, index) {
  const { atlas } = view.data;
  const radius = MAP_SCALE * cluster.radius;
  const [width, kept] = [Math.max(4, 0.13 * radius), view.kept(index)];
  const [inner, roomy] = [radius - width - 2, radius > 36];
  const choose = (event) => view.select(index, event.shiftKey || event.ctrlKey || event.metaKey);
  const [badgeX, badgeY] = polar(radius, 0.875);
  return svg(
    "g",
    {
      class: `glyph${kept ? "" : " unused"}`,
      transform: `translate(${MAP_SCALE * cluster.x} ${MAP_SCALE * cluster.y})`,
      role: "button",
      tabindex: 0,
      "data-focus": `glyph ${index}`,
      "aria-label": `Cluster ${index + 1}`,
      "aria-pressed": view.selected.includes(index),
      onclick: choose,
      onkeydown: (event) => {
        if (event.key !== "Enter" && event.key !== " ") return;
        event.preventDefault();
        choose(event);
      },
    },
    svg("title", {}, `Cluster ${index + 1}: ${whole(kept)} of ${whole(cluster.rows)} rows. ${cluster.sentence}`),
    svg("circle", { class: "halo", r: radius + 4 }),
    svg("circle", { class: "face", r: radius }),
    [0.5, 1].map((part) => svg("circle", { class: "grid", r: part * inner })),
    svg("g", { class: "ink" }, mixRing(atlas, cluster, radius, width), radarShape(atlas, index, inner)),
    svg("circle", { class: "badge", cx: badgeX, cy: badgeY, r: 9 }),
    svg("text", { class: "number", x: badgeX, y: badgeY }, index + 1),
    roomy && svg("rect", { class: "tag", x: -30, y: radius - width / 2 - 8, width: 60, height: 16, rx: 8 }),
    roomy && svg("text", { class: "share", y: radius - width / 2 }, `${percent(kept / cluster.rows)} kept`),
  );
}

function map(view) {
  const { atlas, keptDots } = view.data;
  const dots = atlas.dots.map(([x, y], row) =>
    svg("circle", { class: keptDots[row] ? "dot kept" : "dot", cx: MAP_SCALE * x, cy: MAP_SCALE * y, r: 2.2 }),
  );
  const box = `0 0 ${MAP_SCALE * atlas.width} ${MAP_SCALE * atlas.height}`;
  return [
    heading("Clusters of similar customers", "Click one. Its star shows how it differs, its size how many rows it has."),
    svg("svg", { class: "map", viewBox: box }, dots, atlas.clusters.map((cluster, index) => glyph(view, cluster, index))),
    html(
      "div",
      { class: "legend" },
      html("span", {}, `Outer band, ${shorten(atlas.label, 24)}:`),
      atlas.outcomes.slice(0, 8).map((outcome) => keyed(outcome.colour, shorten(outcome.name, 18))),
      html("div", { class: "legend apart" }, "Dots:", keyed("var(--accent)", "kept"), keyed("var(--faint)", "left out")),
    ),
  ];
}

function radar(atlas, index) {
  const axes = atlas.features.filter((feature) => feature.onRadar);
  const [radius, crowded] = [104, axes.length > 8];
  const strongest = Math.max(...axes.map((feature) => feature.distances[index]));
  const spokes = axes.map((feature, place) => {
    const [turn, distance] = [place / axes.length, feature.distances[index]];
    const [[x2, y2], [x, y]] = [polar(radius, turn), polar(radius + (crowded ? 16 : 24), turn)];
    const [cx, cy] = polar(radius * reach(distance, atlas.farthest), turn);
    const left = turn > 0.5;
    const placed = crowded
      ? { transform: `rotate(${360 * turn + (left ? 90 : -90)} ${x} ${y})`, "text-anchor": left ? "end" : "start" }
      : { "text-anchor": Math.abs(x) < 1 ? "middle" : left ? "end" : "start" };
    return svg(
      "g",
      { class: distance >= 0.8 * strongest ? "axis strong" : "axis" },
      svg("title", {}, `${feature.name}: ${distance.toFixed(2)} standard deviations from all customers (Wasserstein distance)`),
      svg("line", { class: "grid", x2, y2 }),
      svg("text", { x, y, ...placed }, shorten(feature.name, crowded ? 17 : 15)),
      svg("circle", { cx, cy, r: 2.6 }),
    );
  });
  const levels = [0.25, 1, 4].filter((level) => level < 0.8 * atlas.farthest).concat(atlas.farthest);
  const grid = levels.flatMap((level) => {
    const r = radius * reach(level, atlas.farthest);
    const [x, y] = polar(r - 7, 0.5 - 0.5 / axes.length);
    return [svg("circle", { class: "grid", r }), svg("text", { class: "level", x, y }, Number(level.toPrecision(2)))];
  });
  const box = crowded ? "-225 -225 450 450" : "-225 -150 450 300";
  const some = axes.length < atlas.featureCount ? ` These are the ${axes.length} that differ most.` : "";
  return [
    heading(
      `What sets cluster ${index + 1} apart`,
      `The longer the spike, the more it differs from all customers in that feature.${some}`,
    ),
    svg(
      "svg",
      { class: "radar", viewBox: box, role: "img", "aria-label": atlas.clusters[index].sentence },
      mixRing(atlas, atlas.clusters[index], radius + 11, 7),
      radarShape(atlas, index, radius),
      grid,
      spokes,
    ),
  ];
}

// Upright bars along a number's axis, or lying ones for the categories that matter most to this cluster.
function distribution(feature, index) {
  const everyone = feature.bars.map((_, bar) => sum(feature.counts.map((counts) => counts[bar])));
  const [own, all] = [feature.counts[index], everyone].map((counts) => counts.map((count) => count / (sum(counts) || 1)));
  const [longest, side] = [Math.max(...own, ...all), feature.ends ? "height" : "width"];
  const pair = (bar) =>
    html(
      "div",
      { title: `${feature.bars[bar]}: ${percent(own[bar])} of this cluster, ${percent(all[bar])} of all` },
      html("i", { style: `${side}:${(100 * all[bar]) / longest}%` }),
      html("b", { style: `${side}:${(100 * own[bar]) / longest}%` }),
    );
  const name = html("span", { title: feature.name }, feature.name);
  const caption = html("figcaption", {}, name, html("small", {}, feature.distances[index].toFixed(2)));
  const bars = [...feature.bars.keys()];
  if (feature.ends) {
    const ends = html("div", { class: "ends" }, feature.ends.map((end) => html("span", {}, end)));
    return html("figure", {}, caption, html("div", { class: "bars" }, bars.map(pair)), ends);
  }
  const largest = bars.toSorted((a, b) => own[b] + all[b] - own[a] - all[a]).slice(0, FEW_CATEGORIES);
  const lines = largest.flatMap((bar) => [html("span", {}, feature.bars[bar]), pair(bar)]);
  return html("figure", {}, caption, html("div", { class: "categories" }, lines));
}

function distributions(view, index) {
  const { features, featureCount } = view.data.atlas;
  const ranked = features.toSorted((a, b) => b.distances[index] - a.distances[index]);
  const shown = view.expanded ? ranked : ranked.slice(0, FEW_FEATURES);
  const more = ranked.length < featureCount ? `Show the top ${ranked.length} of ${featureCount}` : `Show all ${featureCount}`;
  const toggle = () => {
    view.expanded = !view.expanded;
    view.draw();
  };
  return [
    heading(
      "Feature by feature",
      "The biggest differences come first. ",
      keyed("var(--accent)", `Cluster ${index + 1}`),
      keyed("var(--faint)", "All customers"),
    ),
    html("div", { class: "distributions" }, shown.map((feature) => distribution(feature, index))),
    ranked.length > FEW_FEATURES &&
      html("button", { class: "link", "data-focus": "more", onclick: toggle }, view.expanded ? "Show fewer" : `${more} features`),
  ];
}
