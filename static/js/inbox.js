// The inbox's cursor, selection and editors. Decisions are htmx requests, which site.js presses by key.

const $ = (selector) => document.querySelector(selector);
const rows = () => [...document.querySelectorAll("#rows > li:not([hidden])")];
const ticks = () => [...document.querySelectorAll("#rows [name=picked]")];
const waiting = new Set(); // The controls whose requests are in flight and will replace the card.
let cursor = "";
let deferred = null; // A key that was pressed while waiting, to press again on the new card.
let pollOvertaken = false;

function point(key) {
  cursor = key;
  for (const row of document.querySelectorAll("#rows > li")) {
    const link = row.querySelector("a");
    if (row.dataset.row === key) link?.setAttribute("aria-current", "true");
    else link?.removeAttribute("aria-current");
  }
}

function reveal() {
  if (matchMedia("(min-width: 56rem)").matches) $("#rows [aria-current]")?.scrollIntoView({ block: "nearest" });
  else scrollTo(0, 0);
}

function neighbour(step) {
  const open = [...$("#rows").children].filter((row) => !row.matches(".gone") || row.dataset.row === cursor);
  const at = open.findIndex((row) => row.dataset.row === cursor);
  if (step > 0 && at >= open.length - 5) $("#more")?.click();
  return open[at < 0 ? 0 : at + step];
}

function countPicked() {
  if (!$("#bulk")) return;
  const count = ticks().filter((box) => box.checked).length;
  $("#picked-count").textContent = count;
  $("#bulk").hidden = !count;
}

function pickAll(checked) {
  for (const box of ticks()) box.checked = checked;
  countPicked();
}

function openEditor() {
  const form = $("#editor, #merge");
  form.hidden = false;
  const text = form.querySelector("textarea");
  (text ?? form.querySelector("[data-primary]")).focus();
  text?.setSelectionRange(text.value.length, text.value.length);
}

function showCard() {
  const card = $("#card");
  if (card.dataset.ready) return;
  card.dataset.ready = "yes";
  document.title = card.dataset.title;
  point(card.dataset.at);
  reveal();
  for (const open of document.querySelectorAll("dialog[open]")) open.close();
  drafts.attachAll();
  if (drafts.isKept($("#editor")?.dataset.draft) || $("#card [data-kept]")) openEditor();
  else if (!document.activeElement.matches("textarea")) card.focus({ preventScroll: true });
}

const moves = {
  j: () => neighbour(1)?.querySelector("a").click(),
  k: () => neighbour(-1)?.querySelector("a").click(),
  x: () => document.getElementById(`row-${cursor}`)?.querySelector("[name=picked]")?.click(),
  X: () => pickAll(true),
};

document.addEventListener("shortcut", (event) => {
  const { key } = event.detail;
  if ($("dialog[open]") && !waiting.size) return;
  const turning = [...waiting].every((source) => source.matches("[data-turn]"));
  if (key in moves && turning) moves[key]();
  // Nobody approves or deletes a wording that has not been on screen. Other keys wait for the card.
  else if (waiting.size && key.length === 1) {
    if (!"ad".includes(key)) deferred ??= key;
    else $("#said").textContent = "Still waiting for Filmroom to answer. Press it again in a moment.";
  } else if ("adrms".includes(key) && $("#editor:not([hidden])")) openEditor(); // An open edit is never passed over.
  else return;
  event.preventDefault();
});

document.addEventListener("keydown", (event) => {
  const cancel = $("#editor:not([hidden]) [data-cancel], #card header [data-cancel]");
  const isElsewhere = $("dialog[open]") || event.target.closest("#comments, #filters");
  if (event.key === "Escape" && !event.isComposing && cancel && !isElsewhere) cancel.click();
  else if (event.key === "." && (event.ctrlKey || event.metaKey)) $("[data-use-draft]")?.click();
  else if (event.key === "Enter" && event.target.matches("[data-enter]")) htmx.trigger(event.target, "enter");
  else return;
  event.preventDefault();
  event.stopPropagation();
}, true);

document.addEventListener("click", ({ target }) => {
  const { dataset } = target.closest("button, a") ?? { dataset: {} };
  const row = target.closest("#rows a")?.parentElement;
  if (row) {
    point(row.dataset.row);
    reveal();
  }
  if ("edit" in dataset) openEditor();
  if ("next" in dataset) (neighbour(1) ?? neighbour(-1))?.querySelector("a").click();
  if ("pick" in dataset) pickAll(dataset.pick === "all");
  if ("useDraft" in dataset) {
    openEditor();
    $("#merge textarea").select();
    // Unlike setting the value, this leaves the reviewer's own wording one Ctrl+Z away.
    document.execCommand("insertText", false, $("#drafted").textContent);
  }
  if ("cancel" in dataset && $("#editor")) {
    $("#editor").hidden = true;
    $("#card").focus();
  }
  if ("skip" in dataset) {
    const skipped = document.getElementById(`row-${cursor}`);
    const next = neighbour(1) ?? rows()[0];
    if (skipped) $("#rows").append(skipped);
    next?.querySelector("a").click();
  }
  if ("reject" in dataset) {
    const form = $("#reject form");
    form.dataset.draft = `reason:${dataset.reject === "card" ? $("#card").dataset.at : "selection"}`;
    form.dataset.draftHref = location.pathname + location.search;
    drafts.attach(form);
    $("#reject [name=scope]").value = dataset.reject;
    $("#reject").showModal();
  }
});

document.addEventListener("input", ({ target }) => {
  if (target.name === "picked") countPicked();
});

document.addEventListener("htmx:beforeRequest", (event) => {
  const { elt, xhr } = event.detail;
  if (elt.id === "poll" && (document.hidden || waiting.size || $("#more.htmx-request"))) event.preventDefault();
  if (elt.id === "poll") pollOvertaken = false;
  if (elt.matches("[data-quiet]")) return;
  pollOvertaken = true;
  if (elt.id === "more") return;
  if (event.detail.requestConfig.verb === "post") $("#toasts .bad")?.remove(); // It was about an earlier action.
  waiting.add(elt);
  let isReplaced = false;
  xhr.addEventListener("abort", () => (isReplaced = true));
  xhr.addEventListener("loadend", () => {
    waiting.delete(elt);
    if (waiting.size || isReplaced) return;
    if (!ahead.settle()) deferred = null; // That key was meant for another card.
    showCard();
    point($("#card").dataset.at);
    ahead.prepare();
    const key = deferred;
    deferred = null;
    if (key) document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  });
});

// A poll's answer is about the queue as it was sent, so it is dropped once the reviewer has acted.
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (detail.requestConfig.elt.id === "poll" && pollOvertaken) detail.shouldSwap = false;
});

document.addEventListener("htmx:afterSettle", () => {
  if (!waiting.size && !$("#ahead")) showCard();
  point(cursor);
  countPicked();
});

document.addEventListener("DOMContentLoaded", showCard);
