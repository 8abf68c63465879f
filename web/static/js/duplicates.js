// Groups of copies or of similar shots, and setting the spare ones aside.

import { get, write } from "./api.js";
import { html, renew } from "./dom.js";
import { clearFiltersButton } from "./filters.js";
import { Grid } from "./grid.js";
import { cards } from "./layout.js";
import {
  ask,
  button,
  complain,
  message,
  paragraph,
  progressBar,
  toast,
  toggle,
} from "./messages.js";
import { counted, differences, dimensions, fileName, fileSize, sentence, sum } from "./phrases.js";
import { FILTERS, change, current, isFiltered, isOn, listed, pick } from "./state.js";
import { checkStatus, status } from "./status.js";
import { badge, thumbnail } from "./tile.js";
import { closeViewer, openViewer } from "./viewer.js";

const PAGE = 24; // fills its rows with one, two, three or four columns
const CARD = { leastWidth: 620, height: 330 };
const MEMBERS_SHOWN = 60; // the viewer steps through them all
const ROLES = {
  best: ["Keeper", "The one to keep"],
  identical: ["Identical", "The same bytes as the keeper"],
  resaved: ["Resaved", "The same picture, with nothing that the keeper lacks"],
  edited: ["Edited", "It differs from the keeper, and is set aside only if you say so"],
  similar: ["Similar", "Another shot, which is set aside only if you say so"],
};

const choicesOf = (state) => ({
  ...pick(state, [...FILTERS, "similar", "prefer", "keep"]),
  elsewhere: true,
});

/** Ask until the groups have been found. The server holds each request, which paces this. */
async function settled(request, onPending) {
  for (;;) {
    const reply = await request();
    if (!reply.stage) return reply;
    onPending?.(reply);
  }
}

/** `meanwhile(element)` shows the progress of a long wait. */
export function duplicates(state, meanwhile) {
  let latest, removed;
  const grid = new Grid({
    source: {
      size: PAGE,
      async fetch(offset, signal) {
        const options = { offset, limit: PAGE, ...choicesOf(state) };
        const reply = await settled(
          () => get("duplicates", options, signal),
          (pending) => latest || meanwhile(waiting(pending)),
        );
        removed = !status.server.read_only && (await get("duplicates/removed", {}, signal));
        latest = reply;
        const items = reply.groups.map((images, place) => groupOf(images, reply.details[place]));
        return { items, total: reply.total };
      },
    },
    layout: cards(CARD.leastWidth, CARD.height),
    key: ({ members }) => Math.min(...members.map(({ image }) => image.id)),
    draw: (group) => card(group, grid),
  });
  const [summary, note] = [html("div", { class: "summary" }), html("div")];
  return {
    element: html("div", {}, grid.element, note),
    summary,
    grids: [grid],
    outdated: () => !latest.current,
    update() {
      renew(
        summary,
        totals(state, () => latest, removed),
      );
      renew(note, !latest.total && nothingFound(state, latest));
    },
    async viewed(image, signal, { at }) {
      await grid.pages.load(grid.pages.numberOf(Number(at) || 0), signal);
      const holds = ({ members }) => members.some((each) => each.image.id === image.id);
      const index = grid.pages.indexOf(holds);
      return index === undefined ? { image } : compared(grid.pages.item(index), image, at);
    },
  };
}

function groupOf(images, { roles, spare, missing, notes, space }) {
  const names = differences(images.map((image) => image.key ?? image.path));
  const members = images.map((image, place) => ({
    image,
    role: roles[place],
    spare: spare[place],
    missing: missing[place],
    note: notes[place],
    ...names[place],
  }));
  return { members, space };
}

const isMovable = ({ missing, image }) => !missing && !image.key;

// What is shown

const waiting = ({ stage, done, total }) =>
  message(
    "copies",
    "Looking for copies",
    progressBar(stage, done, total),
    paragraph("You can leave this view and come back."),
  );

function totals(state, latest, removed) {
  const { total, spares, space } = latest();
  const similar = isOn(state.similar);
  return [
    html("h2", {}, total ? counted(total, "group") : "Duplicates"),
    toggle("Copies", !similar, () => change({ similar: null, keep: null })),
    toggle("Similar shots", similar, () => change({ similar: true, keep: null })),
    spares > 0 &&
      (status.server.read_only
        ? html("span", { class: "hint" }, `${counted(spares, "spare")}, ${fileSize(space)}`)
        : button(
            `Set aside all ${counted(spares, "spare")} (${fileSize(space)})`,
            () => setAllAside(latest()),
            "small primary",
          )),
    removed.files > 0 &&
      button(`${counted(removed.files, "file")} set aside`, () => offerToRestore(removed), "small"),
    spares > 0 &&
      status.server.read_only &&
      paragraph(sentence(status.server.read_only), { class: "hint" }),
  ];
}

function nothingFound(state, { building, current: upToDate }) {
  const kind = isOn(state.similar) ? "similar shots" : "duplicates";
  if (building || !upToDate)
    return message("copies", "None so far", paragraph("Pictures are still being compared."));
  if (isFiltered(state))
    return message("filter", `No ${kind} pass these filters`, clearFiltersButton());
  return message("copies", `No ${kind}`, paragraph("Every picture here is one of a kind."));
}

function card(group, grid) {
  const { members } = group;
  const similar = isOn(current().similar);
  const going = members.slice(1).filter((each) => (similar ? isMovable(each) : each.spare));
  const space = fileSize(similar ? sum(going.map(({ image }) => image.size)) : group.space);
  const label = `Set aside ${counted(going.length, similar ? "other" : "spare")} (${space})`;
  const open = ({ image }) => {
    const at = grid.pages.indexOf((each) => grid.key(each) === grid.key(group));
    openViewer({ open: image.id, at: at || null });
  };
  return html(
    "li",
    { class: "group", tabindex: -1 },
    html(
      "header",
      {},
      html("h3", {}, counted(members.length, "file")),
      going.length > 0 &&
        !status.server.read_only &&
        button(label, ({ detail }) => detail < 2 && setAside(group, going), "small"),
    ),
    html(
      "ul",
      {},
      members.slice(0, MEMBERS_SHOWN).map((each) => memberTile(group, each, () => open(each))),
    ),
  );
}

function memberTile(group, member, open) {
  const { image, role, spare, missing, note, name, folder } = member;
  const [label, meaning] = ROLES[role];
  const picture = Object.assign(thumbnail(image), { loading: "lazy" });
  return html(
    "li",
    { "data-id": image.id },
    html(
      "button",
      { class: "tile", title: `${meaning}. Click to compare.`, onclick: open },
      picture,
      html(
        "span",
        { class: "badges" },
        badge(role, label),
        spare && badge("spare", "Spare"),
        missing && badge("missing", "Missing"),
      ),
    ),
    html(
      "p",
      { class: "caption", title: [image.path, note].join("\n").trim() },
      html("b", {}, name),
      folder && html("span", {}, `in ${folder}`),
      html("span", {}, `${dimensions(image)} · ${fileSize(image.size)}`),
      note && html("span", { class: "problem" }, note),
    ),
    html("div", { class: "choices" }, choicesFor(group, member, "link")),
  );
}

/** The keeper stands beside each of the others in turn. */
function compared(group, image, at) {
  const [keeper, ...others] = group.members;
  const place = Math.max(
    0,
    others.findIndex((each) => each.image.id === image.id),
  );
  const step = (by) => others[place + by] && { open: others[place + by].image.id, at };
  const caption = ({ role, name, folder, image: each }) =>
    [ROLES[role][0], dimensions(each), fileSize(each.size), `${name} in ${folder}`].join(" · ");
  return {
    image: others[place].image,
    beside: keeper.image,
    captions: [keeper, others[place]].map(caption),
    actions: choicesFor(group, others[place], "button"),
    previous: step(-1),
    next: step(1),
  };
}

function choicesFor(group, member, kind) {
  const [keeper] = group.members;
  const choice = (label, act) =>
    html(
      "button",
      { class: kind, onclick: ({ detail }) => detail < 2 && closeViewer().then(act) },
      label,
    );
  if (member === keeper) return [];
  const writable = !status.server.read_only;
  return [
    !member.missing && choice("Keep this", () => keep(group, member)),
    writable && isMovable(member) && choice("Set aside", () => setAside(group, [member])),
    writable && choice("Not a copy", () => markDistinct(group, member)),
  ];
}

// What is done

let acting = false;

function keep({ members }, { image }) {
  const ofOthers = (id) => !members.some((each) => String(each.image.id) === id);
  const keepers = [...listed(current().keep).filter(ofOthers), image.id];
  change({ keep: keepers }, { replace: true, place: "kept" });
}

/** Ask the server for a change, say what came of it, and bring the list up to date. */
async function act(path, fields, report, options) {
  if (acting) return;
  acting = true;
  toast("Working…", { lasting: true });
  await settled(() => write(`duplicates/${path}`, fields, options)).then(report, complain);
  acting = false;
  await checkStatus({ changed: true });
}

function reportMoves(verb, { moved, space, skipped }, undo) {
  const [first] = skipped;
  const others = skipped.length > 1 ? ` and ${counted(skipped.length - 1, "other")}` : "";
  const text = [
    moved.length && `${verb} ${counted(moved.length, "file")} (${fileSize(space)}).`,
    first && `${fileName(first.path)}${others} stayed: ${first.reason}.`,
  ];
  toast(text.filter(Boolean).join(" "), { problem: Boolean(first), undo: moved.length && undo });
}

const restore = (fields) => act("restore", fields, (moves) => reportMoves("Brought back", moves));

const reportRemoval = (moves) =>
  reportMoves("Set aside", moves, () => restore({ paths: moves.moved }));

function setAside({ members: [keeper] }, some) {
  const ids = some.map(({ image }) => image.id);
  const versions = [keeper, ...some].map(({ image }) => image.version);
  act("remove", { keeper: keeper.image.id, ids, versions }, reportRemoval);
}

async function setAllAside({ plan, spares, space }) {
  const agreed = await ask(
    `Set aside ${counted(spares, "spare file")}?`,
    "Set aside",
    paragraph(
      `They take ${fileSize(space)}. Each is identical to its group's keeper, or is the same ` +
        "picture saved again. Edited copies stay.",
    ),
    paragraph(
      "Nothing is deleted: they move to a hidden folder beside your pictures, and can be brought " +
        "back until you empty it.",
    ),
  );
  if (agreed) act("remove-all", { plan }, reportRemoval, choicesOf(current()));
}

async function offerToRestore({ files, space, folders }) {
  const agreed = await ask(
    `${counted(files, "file")} set aside`,
    "Bring all back",
    paragraph(`To free their ${fileSize(space)}, delete what they were moved to:`),
    folders.map((folder) => html("code", {}, folder)),
  );
  if (agreed) restore({});
}

function markDistinct({ members }, { image, name }) {
  const others = members.map((each) => each.image.id).filter((id) => id !== image.id);
  const mark = (distinct, report) => act("distinct", { id: image.id, others, distinct }, report);
  const undo = () => mark(false, () => toast(""));
  mark(true, () => toast(`${name} will not be grouped with those again.`, { undo }));
}
