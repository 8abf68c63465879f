// A long list of which only some pages are held. An item's index is its page's offset plus its
// place in that page, so a page may leave an item out.

const MOST_HELD = 20;

export class Pages {
  total = 0;
  #held = new Map();
  #loading = new Map();

  /**
   * `source.fetch(offset, signal)` resolves to {items, total}, with `open` if there may be more
   * than that. `source.size` is the length of a page.
   */
  constructor(source) {
    this.source = source;
    this.size = source.size;
  }

  get count() {
    return Math.ceil(this.total / this.size);
  }

  get busy() {
    return this.#loading.size > 1;
  }

  numberOf = (index) => Math.floor(index / this.size);

  held = (number) => this.#held.get(number);

  loading = (number) => this.#loading.has(number);

  item = (index) => this.held(this.numberOf(index))?.[index % this.size];

  /** The index of a held item that passes the test. */
  indexOf(test) {
    for (const [number, items] of this.#held) {
      const place = items.findIndex(test);
      if (place >= 0) return number * this.size + place;
    }
  }

  async load(number, signal) {
    if (this.#held.has(number)) return;
    if (!this.#loading.has(number)) {
      const loaded = this.#fetch(number, signal).finally(() => this.#loading.delete(number));
      this.#loading.set(number, loaded);
    }
    await this.#loading.get(number);
  }

  /** The index of the next item, or with `by` at -1 of the previous one, if there is one. */
  async beside(index, by) {
    for (let next = index + by; next >= 0 && next < this.total; next += by) {
      await this.load(this.numberOf(next));
      if (this.item(next)) return next;
    }
  }

  async #fetch(number, signal) {
    const { items, total, open } = await this.source.fetch(number * this.size, signal);
    this.total = open ? Math.max(this.total, total) : total;
    this.#held.set(number, items);
    const byDistance = (a, b) => Math.abs(a - number) - Math.abs(b - number);
    for (const far of [...this.#held.keys()].sort(byDistance).slice(MOST_HELD))
      this.#held.delete(far);
  }
}
