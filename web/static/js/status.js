// The state of the index: a running build, offline drives and failed files.

import { get } from "./api.js";
import { byId, html, icon, put } from "./dom.js";
import { paragraph, progressBar, withCode } from "./messages.js";
import { counted, methodName, sentence } from "./words.js";

const FAILURES_SHOWN = 200;
const BUSY_PAUSE = 1000;
const IDLE_PAUSE = 4000;

/** The last answer of /api/status, or {error} if there was none. */
export let status = {};

byId("show-status").addEventListener("click", () => byId("status").showModal());
byId("status").addEventListener(
  "click",
  ({ target }) => target === byId("status") && target.close(),
);

/** Resolves once the status is known. After that, `onChange(before)` hears of each change. */
export async function followStatus(onChange) {
  const next = () =>
    setTimeout(poll, status.building || status.images === 0 ? BUSY_PAUSE : IDLE_PAUSE);
  async function poll() {
    const before = status;
    if (!document.hidden && (await refresh())) onChange(before);
    next();
  }
  await refresh();
  next();
}

async function refresh() {
  const fresh = await get("status").catch(({ status: code, message }) => ({
    ...(code ? {} : status), // what was known still holds while the server is away
    error: { status: code, message },
  }));
  if (JSON.stringify(fresh) === JSON.stringify(status)) return false;
  status = fresh;
  const { roots = [], failed = [] } = status;
  const problems = failed.length + roots.filter((root) => !root.online).length;
  Object.assign(byId("problem-count"), {
    hidden: !problems,
    textContent: problems > 99 ? "99+" : problems,
  });
  put(
    byId("roots"),
    roots.map((root) => html("option", { value: root.path })),
  );
  put(byId("banners"), banners(status));
  put(
    byId("status-body"),
    status.roots ? details(status) : html("p", {}, withCode(sentence(status.error.message))),
  );
  return true;
}

function banners({ building, roots = [], error, images }) {
  const banner = (kind, ...content) => html("div", { class: `banner ${kind}` }, ...content);
  const warning = (text) => banner("warn", icon("warning"), paragraph(text));
  const extent = building?.total
    ? `${building.done.toLocaleString()} of ${counted(building.total, "file")}`
    : "looking for pictures";
  return [
    error &&
      images > 0 &&
      warning("The server is not answering. Check that Lookalike is still running."),
    building &&
      !error &&
      banner(
        "building",
        paragraph(`Indexing: ${extent}. You can search meanwhile.`),
        progressBar("Indexing", building.done, building.total),
      ),
    ...roots
      .filter((root) => !root.online && images > 0)
      .map((root) =>
        warning(
          `${root.path} is offline. Its pictures can be searched, but not opened until it is back.`,
        ),
      ),
  ];
}

function details({ images, index, roots, coverage, failed, skipped }) {
  const row = (name, note, kind) =>
    html("li", {}, html("span", {}, name), html("small", { class: kind }, note));
  const section = (title, rows) =>
    rows.length > 0 && html("section", {}, html("h3", {}, title), html("ul", {}, rows));
  const unlisted = failed.length - FAILURES_SHOWN;
  return [
    html("p", {}, html("b", {}, counted(images, "picture")), ` in ${index}`),
    section(
      "Folders",
      roots.map((root) =>
        row(root.path, root.online ? "online" : "offline or empty", !root.online && "problem"),
      ),
    ),
    section(
      "Methods",
      Object.entries(coverage).map(([method, count]) =>
        row(methodName(method), count === images ? "all pictures" : counted(count, "picture")),
      ),
    ),
    section(
      `${counted(failed.length, "file")} could not be read`,
      failed.slice(0, FAILURES_SHOWN).map(({ path, reason }) => row(path, reason, "problem")),
    ),
    unlisted > 0 &&
      html("p", {}, withCode(`\`lookalike status\` lists the other ${unlisted.toLocaleString()}.`)),
    section(
      "Other kinds of file",
      Object.entries(skipped).map(([extension, count]) => row(extension, counted(count, "file"))),
    ),
  ];
}
