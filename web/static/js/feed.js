// A list that loads a page at a time, as its end scrolls near.

import { html, put } from "./dom.js";
import { button, refusal } from "./messages.js";

export class Feed {
  items = [];
  #fetched = 0;
  #ended = false;
  #loading = null;

  /**
   * `page(offset, signal)` resolves to {items, ended}. `draw(item)` makes an item's element, or
   * null to leave it out. `empty()` makes what stands in for no items.
   */
  constructor({ kind, page, draw, empty }) {
    Object.assign(this, { page, draw, empty });
    this.list = html("ul", { class: kind });
    this.foot = html("div", { class: "foot" });
    this.element = html("div", {}, this.list, this.foot);
    this.observer = new IntersectionObserver(
      (entries) => entries.at(-1).isIntersecting && this.more(),
      { rootMargin: "1200px" },
    );
  }

  /** Load the first page. Unlike with later pages, a failure is the caller's to show. */
  async start(signal) {
    await this.#load(signal);
    return this;
  }

  more() {
    if (this.#ended) return Promise.resolve();
    this.#loading ??= this.#load()
      .catch((error) =>
        put(
          this.foot,
          refusal(
            error,
            button("Try again", () => this.more()),
          ),
        ),
      )
      .finally(() => (this.#loading = null));
    return this.#loading;
  }

  /** Look again beyond the end, since a build has added pictures. */
  resume() {
    this.#ended = false;
    this.#watchEnd();
  }

  async #load(signal) {
    this.observer.disconnect();
    const { items, ended } = await this.page(this.#fetched, signal);
    this.#fetched += items.length;
    this.#ended = ended;
    // Pages can overlap when the index changes between them.
    const shown = new Set(this.items.map((item) => item.id).filter(Boolean));
    for (const item of items) {
      const element = !shown.has(item.id) && this.draw(item);
      if (!element) continue;
      this.items.push(item);
      this.list.append(element);
    }
    put(this.foot, ended && !this.items.length && this.empty());
    if (!ended) this.#watchEnd();
  }

  #watchEnd() {
    this.observer.disconnect();
    this.observer.observe(this.foot);
  }
}
