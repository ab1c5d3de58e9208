// Marks, undo and the keyboard for the pages of nccr review. The server renders everything else.
// A change is [row, before, after]. The server makes it only if the row still has the mark
// `before`, so a tab cannot overwrite a mark that it has not shown.
"use strict";

const undoKey = `undo ${location.pathname.split("/")[1]}`;
const undoSteps = JSON.parse(sessionStorage.getItem(undoKey) ?? "[]");
const undoButton = document.getElementById("undo");
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const rowsText = (count) => `${count.toLocaleString("en")} ${count === 1 ? "row" : "rows"}`;
const say = (text) => (document.getElementById("status").textContent = text);
const parse = (html) => new DOMParser().parseFromString(html, "text/html");

// Keys may come faster than answers, so each action waits for the one before it.
let lastAction = Promise.resolve();
function inTurn(action) {
  lastAction = lastAction
    .then(action)
    .catch(() => say("That was not saved. Is nccr review still running at this address?"));
}

function saveUndoSteps() {
  undoButton.disabled = !undoSteps.length;
  // A browser gives each site a few megabytes, so only the latest steps outlast the page.
  let kept = undoSteps.slice(-200);
  while (JSON.stringify(kept).length > 2e6) kept = kept.slice(1);
  sessionStorage.setItem(undoKey, JSON.stringify(kept));
}

async function send(changes, describe) {
  const headers = { "Content-Type": "application/json" };
  const response = await fetch("marks", { method: "POST", headers, body: JSON.stringify(changes) });
  const { made, problem, marks } = await response.json();
  for (const card of all("[data-row]")) card.dataset.mark = marks[card.dataset.row] ?? card.dataset.mark;
  const missed = changes.length - made.length;
  const why = problem || "marked meanwhile, or expired";
  say([made.length && describe(rowsText(made.length)), missed && `Left ${rowsText(missed)}: ${why}.`].filter(Boolean).join(" "));
  return made;
}

// The groups' counts and rows come from the page as the server would give it now. A row that came
// later has not been seen, so it is left out.
async function refreshGroups() {
  if (!all("[data-live]").length) return;
  const address = new URL(location.href);
  address.searchParams.set("seen", document.querySelector("[data-seen]").dataset.seen);
  const page = parse(await (await fetch(address)).text());
  const fresh = new Map(all("[data-live]", page).map((part) => [part.dataset.live, part]));
  for (const part of all("[data-live]")) {
    const hadFocus = part.contains(document.activeElement) && part.closest(".item");
    const gone = Object.assign(part.cloneNode(), { textContent: "No row passes the filters now." });
    part.replaceWith(fresh.get(part.dataset.live) ?? gone);
    if (hadFocus) hadFocus.focus();
  }
}

function changesOf(item, after) {
  if (item.dataset.row) return [[Number(item.dataset.row), item.dataset.mark, after]];
  const lists = item.querySelector("[data-live]").dataset;
  return (after ? [""] : ["attack", "harmless"]).flatMap((before) =>
    lists[before || "unmarked"].split(" ").filter(Boolean).map((row) => [Number(row), before, after]),
  );
}

function mark(item, after) {
  inTurn(async () => {
    const changes = changesOf(item, after).filter(([, before]) => before !== after);
    if (!changes.length) return;
    const made = await send(changes, (rows) => (after ? `Marked ${rows} as ${after}.` : `Cleared ${rows}.`));
    if (made.length) undoSteps.push(made);
    saveUndoSteps();
    await refreshGroups();
  });
}

function undo() {
  inTurn(async () => {
    if (!undoSteps.length) return;
    const changes = undoSteps.at(-1).map(([row, before, after]) => [row, after, before]);
    await send(changes, (rows) => `Undid the change to ${rows}.`);
    undoSteps.pop();
    saveUndoSteps();
    await refreshGroups();
  });
}

function move(item, step, { turnPage }) {
  // The heading of a list is left out, lest a key that is meant for one row mark them all.
  const items = all(".item[data-row], .item.group");
  const next = items[item ? items.indexOf(item) + step : 0];
  const link = document.querySelector(`a[rel=${step > 0 ? "next" : "prev"}]`);
  if (next) next.focus();
  else if (turnPage && link) inTurn(() => link.click());
}

document.addEventListener("click", ({ target }) => {
  if (target === undoButton) undo();
  else if (target.dataset.to !== undefined) mark(target.closest(".item"), target.dataset.to);
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || target.matches("input, select")) return;
  const item = target.closest(".item");
  const after = { a: "attack", h: "harmless", c: "" }[key];
  if (key === "j" || key === "k") move(item, key === "j" ? 1 : -1, { turnPage: true });
  else if (key === "u") undo();
  else if (key === "Enter" && target === item) inTurn(() => item.querySelector("a.open")?.click());
  else if (after !== undefined && item) {
    mark(item, after);
    if (after && item.dataset.row) move(item, 1, { turnPage: false });
  }
});

// Each signal takes a run of the model, so they come one by one after the page.
async function loadSignals() {
  for (const part of all("[data-load]")) {
    const response = await fetch(part.dataset.load);
    part.replaceChildren(...(response.ok ? parse(await response.text()).body.childNodes : ["Expired"]));
  }
}

// A page that comes back from the browser's history may show marks that have changed since.
addEventListener("pageshow", (event) => event.persisted && location.reload());
saveUndoSteps();
loadSignals().catch(() => say("nccr review no longer answers at this address."));
