// A list of any length, of which the document holds only the items near the window.
//
// A place in it is {at, key, top}: how many pages lie above the window, and which item is the first
// in sight and how far down. The item decides if it can still be found, and `at` otherwise.

import { byId, html } from "./dom.js";
import { complain } from "./messages.js";
import { Pages } from "./pages.js";

const MARGIN = 700; // pixels drawn beyond each edge of the window
const TALLEST = 4e6; // pixels; browsers cannot lay out much more, so a longer list shows a span
const RETRY_MILLISECONDS = 2000;

/** The top of what the bars leave in sight. */
const sightLine = () => byId("lead").getBoundingClientRect().bottom;

export class Grid {
  #layout = null;
  #width = 0;
  #firstPage = 0; // of the span
  #boxes = new WeakMap();
  #drawn = new Map(); // by key: {key, index, item, element, look, x, y, width, height}
  #current = null; // the key of the one item at which Tab stops
  #failed = false;

  /**
   * `source` is that of Pages. It may set `needsFirstPage`, and may have `find(key, mark(item))`,
   * which resolves to the index that an item has now, or would have if it is gone.
   * `draw(item)` makes an element. It is kept for as long as `look(item)` stays the same.
   */
  constructor({ source, layout, draw, key = (item) => item.id, look = JSON.stringify, onScroll }) {
    Object.assign(this, { source, layout, draw, key, look, onScroll });
    this.pages = new Pages(source);
    this.element = html("ul", {
      class: "grid",
      tabindex: -1,
      onkeydown: (event) => this.#onKey(event),
      onfocusin: ({ target }) => this.#makeCurrent(this.#holding(target)),
    });
  }

  /** Load what a place needs. Resolves to that place as it is now. */
  prepare(place, signal) {
    return this.#loadAround(this.pages, place, signal);
  }

  /** Load the part in sight again, and change over without moving it. */
  async refresh(signal) {
    const pages = new Pages(this.source);
    const before = this.place();
    const found = await this.#loadAround(pages, before, signal);
    signal.throwIfAborted();
    const scrolled = before ? this.#at() - before.at : 0;
    this.pages = pages;
    const top = found?.top - scrolled * this.#layout.pageHeight;
    this.show(found && { ...found, at: found.at + scrolled, top });
  }

  /** Null while the start of the list is in sight. */
  place() {
    const top = this.#top();
    if (!this.#layout || (top >= sightLine() && !this.#firstPage)) return null;
    const first = this.firstInSight();
    const mark = first && this.source.mark?.(first.item);
    return { at: this.#at(), key: first?.key, top: first && top + first.y, mark };
  }

  firstInSight() {
    const line = sightLine() - this.#top();
    return [...this.#drawn.values()].find(({ y, height }) => y + height / 2 > line);
  }

  lastOfFirstRow() {
    const first = this.firstInSight();
    return [...this.#drawn.values()].findLast(({ y }) => y === first?.y)?.item;
  }

  /** Draw what is near the window, after scrolling to a place if one is given. */
  show(place) {
    if (!this.element.isConnected) return;
    if (this.element.clientWidth !== this.#width) {
      place ??= this.place();
      this.#width = this.element.clientWidth;
      this.#layout = this.layout(this.#width, this.pages.size);
      this.#boxes = new WeakMap();
    }
    if (!place && this.#nearEndOfSpan()) place = this.place();
    if (place) this.#scrollTo(place);
    else this.#setHeight();
    this.#reconcile(this.#entriesNearWindow());
    this.onScroll?.();
  }

  /** The item that has the keyboard's focus. */
  focused() {
    const entry = this.#holding(document.activeElement);
    return entry && { key: entry.key, index: entry.index };
  }

  /** Focus an item that is drawn, or else the one that has taken its index. */
  focus({ key, index }) {
    const entry =
      this.#drawn.get(key) ?? [...this.#drawn.values()].find((it) => it.index === index);
    (stopOf(entry) ?? entry?.element ?? this.element).focus({ preventScroll: true });
  }

  /** Bring an item into sight and focus it. With `toTop`, its row becomes the first. */
  async reveal(index, { toTop = false } = {}) {
    const number = this.pages.numberOf(index);
    await this.pages.load(number);
    const entry = this.#entries(number).find((it) => it.index === index);
    if (!entry || !this.element.isConnected) return;
    const now = this.#top() + entry.y;
    const [highest, lowest] = [sightLine() + 4, innerHeight - entry.height - 8];
    const top = toTop ? highest : Math.max(highest, Math.min(now, lowest));
    this.show({ at: number, key: entry.key, top });
    this.focus(entry);
  }

  async #loadAround(pages, place, signal) {
    let at = place?.at ?? 0;
    if (place?.mark) {
      const index = await this.source.find(place.key, place.mark, signal);
      at = index / pages.size;
      await pages.load(pages.numberOf(index), signal);
      place = { ...place, at, key: pages.item(index) && this.key(pages.item(index)) };
    }
    await pages.load(Math.max(0, Math.floor(at)), signal);
    const near = [at - 0.3, at + 0.6].map((each) => Math.min(Math.floor(each), pages.count - 1));
    if (this.source.needsFirstPage) near.push(0);
    await Promise.all(near.map((number) => number >= 0 && pages.load(number, signal)));
    return place;
  }

  // Geometry

  #top = () => this.element.getBoundingClientRect().top;

  #at = () => this.#firstPage - this.#top() / this.#layout.pageHeight;

  #span = () => Math.floor(TALLEST / this.#layout.pageHeight);

  #nearEndOfSpan() {
    const [at, end] = [this.#at(), this.#firstPage + this.#span()];
    return (
      (this.#firstPage && at < this.#firstPage + 2) || (end < this.pages.count && at > end - 3)
    );
  }

  #scrollTo({ at, key, top }) {
    const span = this.#span();
    if (at < this.#firstPage + 2 || at > this.#firstPage + span - 3)
      this.#firstPage = Math.floor(at - span / 2);
    this.#firstPage = Math.max(0, Math.min(this.#firstPage, this.pages.count - span));
    this.#setHeight();
    const anchor = [-1, 0, 1]
      .flatMap((beside) => this.#entries(Math.floor(at) + beside))
      .find((entry) => entry.key === key);
    const by = anchor ? this.#top() + anchor.y - top : (at - this.#at()) * this.#layout.pageHeight;
    if (Math.abs(by) >= 1) scrollBy(0, by); // any call would stop a scroll that is under way
  }

  #setHeight() {
    const { count, size, total } = this.pages;
    const last = this.#entries(count - 1).at(-1);
    const estimate = (total / size - this.#firstPage) * this.#layout.pageHeight;
    const most = this.#span() * this.#layout.pageHeight;
    this.element.style.height = `${Math.min(last ? last.y + last.height : estimate, most)}px`;
  }

  /** The items of a held page, with their boxes in the grid. */
  #entries(number) {
    const { size, total } = this.pages;
    const items = this.pages.held(number);
    if (!items?.length) return [];
    if (!this.#boxes.has(items))
      this.#boxes.set(items, this.#layout.arrange(items, (number + 1) * size <= total));
    const top = (number - this.#firstPage) * this.#layout.pageHeight;
    return this.#boxes.get(items).map((box, place) => ({
      ...box,
      y: top + box.y,
      index: number * size + place,
      item: items[place],
      key: this.key(items[place]),
    }));
  }

  // Drawing

  #entriesNearWindow() {
    const [from, to] = [-this.#top() - MARGIN, -this.#top() + innerHeight + MARGIN];
    const pageAt = (y) => this.#firstPage + Math.floor(y / this.#layout.pageHeight);
    // The last page may be higher than a full one.
    const last = Math.min(pageAt(to + MARGIN), this.pages.count - 1);
    const entries = [];
    for (let number = Math.max(0, Math.min(pageAt(from), last)); number <= last; number++) {
      if (!this.pages.held(number)) this.#request(number);
      entries.push(...this.#entries(number).filter(({ y, height }) => y < to && y + height > from));
    }
    return entries;
  }

  /** Dragging the scroll bar passes many pages: ask for few at a time, then look again. */
  async #request(number) {
    if (this.pages.busy || this.#failed || this.pages.loading(number)) return;
    try {
      await this.pages.load(number);
    } catch (error) {
      this.#failed = true;
      if (error.status) complain(error);
      await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
      this.#failed = false;
    }
    this.show();
  }

  #reconcile(entries) {
    const focused = this.focused();
    const before = this.#drawn;
    // Pages overlap for a moment when the index changes between them.
    this.#drawn = new Map(entries.map((entry) => [entry.key, entry]));
    for (const entry of this.#drawn.values()) {
      const old = before.get(entry.key);
      entry.look = this.look(entry.item);
      entry.element = old?.look === entry.look ? old.element : this.draw(entry.item);
      const { x, y, width, height } = entry;
      entry.box = `left:${x}px;top:${y}px;width:${width}px;height:${height}px`;
      if (old?.element !== entry.element || old.box !== entry.box)
        entry.element.style.cssText = entry.box;
    }
    for (const { key, element } of before.values()) {
      if (this.#drawn.get(key)?.element === element) continue;
      element.remove();
      for (const image of element.querySelectorAll("img")) image.removeAttribute("src"); // cancels it
    }
    let next = this.element.firstChild;
    for (const { element } of this.#drawn.values()) {
      if (element === next) next = next.nextSibling;
      else this.element.insertBefore(element, next);
    }
    this.#makeCurrent(this.#drawn.get(this.#current) ?? this.firstInSight());
    if (focused && !this.focused()) this.focus(focused);
  }

  // The keyboard

  #holding = (node) => [...this.#drawn.values()].find(({ element }) => element.contains(node));

  #makeCurrent(entry) {
    if (!stopOf(entry)) return;
    const controls = (of) => of?.element.querySelectorAll("a, button") ?? [];
    for (const control of controls(this.#drawn.get(this.#current))) control.tabIndex = -1;
    for (const control of controls(entry)) control.tabIndex = 0;
    this.#current = entry.key;
  }

  async #onKey(event) {
    const from = this.#holding(event.target);
    const moves = {
      ArrowLeft: () => this.pages.beside(from.index, -1),
      ArrowRight: () => this.pages.beside(from.index, 1),
      ArrowUp: () => this.#inNextRow(from, -1),
      ArrowDown: () => this.#inNextRow(from, 1),
      Home: () => 0,
      End: () => this.pages.beside(this.pages.total, -1),
    };
    const modified = event.altKey || event.metaKey || event.ctrlKey;
    if (!moves[event.key] || modified || !stopOf(from ?? this.firstInSight())) return;
    event.preventDefault();
    const resumes = !from && event.key.startsWith("Arrow"); // the focused item has scrolled away
    const index = resumes ? this.firstInSight().index : await moves[event.key]();
    if (index !== undefined) await this.reveal(index);
  }

  #inNextRow(from, by) {
    const offset = (entry) => Math.abs(entry.x + entry.width / 2 - from.x - from.width / 2);
    return [...this.#drawn.values()]
      .filter(({ y }) => (y - from.y) * by > 0)
      .sort((a, b) => (a.y - b.y) * by || offset(a) - offset(b))[0]?.index;
  }
}

const stopOf = (entry) => entry?.element.querySelector(":scope > a");
