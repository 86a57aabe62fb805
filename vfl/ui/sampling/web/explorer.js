// The explorer's state. Selecting needs no server; a change of rates goes to it as one event.

const STORED = "vfl-sampling";
const views = new WeakMap();

class View {
  selected = [0];
  share = 0.2;
  expanded = false;
  editing = false;

  constructor(root) {
    this.root = root;
  }

  receive(data, send) {
    this.send = send;
    if (data.atlas?.id !== this.data?.atlas?.id) {
      const stored = JSON.parse(sessionStorage.getItem(STORED));
      this.selected = stored && stored.atlas === data.atlas?.id ? stored.selected : [0];
      this.editing = false;
    }
    this.data = data;
    // The answer to an earlier change must not pull a bar from under the pointer.
    if (this.editing) return;
    this.rates = structuredClone(data.rates);
    this.draw();
  }

  kept(index) {
    return Math.round(sum(this.data.atlas.clusters[index].rings.map((size, ring) => size * this.rates[index][ring])));
  }

  select(index, alongside) {
    const others = alongside ? this.selected.filter((other) => other !== index) : [];
    this.show(others.length && this.selected.includes(index) ? others : [...others, index]);
  }

  selectAll(everything) {
    const last = this.selected.at(-1);
    this.show([...(everything ? this.rates.keys() : [])].filter((index) => index !== last).concat(last));
  }

  show(selected) {
    this.sendRates();
    this.selected = selected;
    sessionStorage.setItem(STORED, JSON.stringify({ atlas: this.data.atlas.id, selected }));
    this.draw();
  }

  setRate(ring, rate) {
    clearTimeout(this.timer);
    this.editing = true;
    for (const index of this.selected) this.rates[index][ring] = rate;
    this.showCounts();
  }

  sendRates() {
    if (this.editing) this.sendEach((index) => this.rates[index]);
  }

  sendPreset(name) {
    this.sendEach(() => name);
  }

  sendEach(rateOf) {
    clearTimeout(this.timer);
    this.editing = false;
    const rates = Object.fromEntries(this.selected.map((index) => [index + 1, rateOf(index)]));
    this.send("edit", { atlas: this.data.atlas.id, rates, share: this.share });
  }

  showCounts() {
    const total = (indices, count) => whole(sum(indices.map(count)));
    const rows = total(this.selected, (index) => this.data.atlas.clusters[index].rows);
    this.root.querySelector(".count").textContent = `${total(this.selected, (index) => this.kept(index))} of ${rows} rows kept`;
    this.root.querySelector(".card.rows b").textContent = total([...this.rates.keys()], (index) => this.kept(index));
  }

  draw() {
    const focus = this.root.getRootNode().activeElement?.dataset.focus;
    const { atlas, cards } = this.data;
    this.root.replaceChildren(html("div", { class: "cards" }, cards.map(card)));
    if (!atlas) return;
    const last = this.selected.at(-1);
    const row = (name, ...panels) => html("div", { class: name }, panels.map((parts) => html("section", {}, parts)));
    this.root.append(row("choose", map(this), ratePanel(this)), row("detail", radar(atlas, last), distributions(this, last)));
    this.showCounts();
    if (focus) this.root.querySelector(`[data-focus="${focus}"]`)?.focus({ preventScroll: true });
  }
}

export default function ({ parentElement, data, setTriggerValue }) {
  const root = parentElement.querySelector(".explorer");
  if (!views.has(root)) views.set(root, new View(root));
  views.get(root).receive(data, setTriggerValue);
}
