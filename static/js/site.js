// Keys, focus, dialogs and failed requests, on every page. Markup opts in through data attributes.

const dialog = document.getElementById("dialog");
const shown = (element) => element.checkVisibility({ visibilityProperty: true }) && !element.disabled;
const isTyping = (element) => element.matches("textarea, select, input:not([type=checkbox], [type=radio])");

// Ticking this box sends the version that the message has just shown, so the next save replaces it.
function offerToReplace(seen) {
  const box = Object.assign(document.createElement("input"), { type: "checkbox", name: "seen", value: seen });
  const label = Object.assign(document.createElement("label"), { className: "check" });
  label.append(box, "Replace that with mine");
  return label;
}

function showError(source, message, seen) {
  const slot = source.closest("form")?.querySelector("[data-error]");
  if (slot?.parentElement.checkVisibility()) {
    slot.textContent = message;
    if (seen) slot.append(document.createElement("br"), offerToReplace(seen));
    slot.scrollIntoView({ block: "nearest" });
    return;
  }
  if (seen) message += " Reload the page to see it.";
  const toast = Object.assign(document.createElement("p"), { className: "toast bad", textContent: message });
  document.getElementById("toasts").replaceChildren(toast);
}

// One gesture makes one write. A control keeps its key until a send succeeds, so that the server knows a retry
// after a lost answer. The same send straight after a success is the rest of a double click, and is dropped.
const DOUBLE_CLICK_MS = 800;
const keys = new WeakMap();
let lastSuccess = null;

document.addEventListener("htmx:configRequest", (event) => {
  const { elt, verb, path, formData, headers } = event.detail;
  // The page's own key is for a browser without scripts. Sent again and again, it would hide new writes.
  formData.delete("idempotency_key");
  if (elt.matches("[data-quiet]")) return;
  const sent = JSON.stringify([path, ...formData]);
  if (lastSuccess?.elt === elt && lastSuccess.sent === sent && performance.now() < lastSuccess.until) {
    event.preventDefault();
    return;
  }
  lastSuccess = null;
  if (verb !== "post") return;
  if (!keys.has(elt)) keys.set(elt, crypto.getRandomValues(new Uint32Array(4)).join("-"));
  headers["Idempotency-Key"] = keys.get(elt);
  event.detail.sent = sent;
});
document.addEventListener("htmx:beforeOnLoad", ({ detail: { xhr, requestConfig } }) => {
  const { elt, sent } = requestConfig;
  if (!sent || xhr.status >= 400) return;
  // After a redirect the form is still there to click until the next page arrives, so it keeps its key.
  if (!xhr.getResponseHeader("HX-Redirect")) keys.delete(elt);
  lastSuccess = { elt, sent, until: performance.now() + DOUBLE_CLICK_MS };
});
// The second click of a double click can land on a button that the first has just brought up, unread.
document.addEventListener("click", (event) => {
  const button = event.detail > 1 && event.target.closest("button");
  if (!button || !(button.matches("[hx-post]") || (button.form && button.type === "submit"))) return;
  event.preventDefault();
  event.stopPropagation();
}, true);
// A plain form's second submit would cancel the first, whose answer may hold the cookie that signs someone in.
let submittedAt = -Infinity;
document.addEventListener("submit", (event) => {
  if (event.defaultPrevented || event.target.getAttribute("method") !== "post") return;
  if (event.timeStamp < submittedAt + DOUBLE_CLICK_MS) event.preventDefault();
  else submittedAt = event.timeStamp;
});
for (const name of ["input", "close"]) document.addEventListener(name, () => (lastSuccess = null), true);

// A refusal is swapped in only where the server says so. Otherwise the form stays as typed.
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (detail.xhr.status >= 400 && detail.xhr.getResponseHeader("HX-Retarget")) {
    Object.assign(detail, { shouldSwap: true, isError: false });
  }
});
document.addEventListener("htmx:beforeRequest", ({ detail }) => {
  if (!detail.elt.matches("[data-quiet]")) detail.elt.closest("form")?.querySelector("[data-error]")?.replaceChildren();
});
document.addEventListener("htmx:responseError", ({ detail: { elt, xhr } }) => {
  const plain = xhr.getResponseHeader("Content-Type")?.startsWith("text/plain");
  const message = plain ? xhr.responseText : `The server answered ${xhr.status} ${xhr.statusText}. Try again.`;
  showError(elt, message, xhr.getResponseHeader("Seen"));
});
document.addEventListener("htmx:sendError", ({ detail: { elt } }) => {
  if (!elt.matches("[data-quiet]")) showError(elt, "Filmroom could not be reached. Your text is kept: try again.");
});
document.addEventListener("htmx:afterSwap", ({ target }) => {
  if (target === dialog && !dialog.open) dialog.showModal();
});
document.addEventListener("htmx:xhr:progress", ({ target, detail }) => {
  const bar = target.querySelector("progress");
  if (bar && detail.loaded < detail.total) bar.value = detail.loaded / detail.total;
  else bar?.removeAttribute("value");
});

document.addEventListener("click", ({ target }) => {
  for (const menu of document.querySelectorAll(".menu[open]")) if (!menu.contains(target)) menu.open = false;
  const button = target.closest("button");
  if (!button) return;
  if ("close" in button.dataset) button.closest("dialog").close();
  if ("open" in button.dataset) document.getElementById(button.dataset.open).showModal();
  if ("copy" in button.dataset) {
    const text = button.parentElement.querySelector("pre");
    getSelection().selectAllChildren(text); // Without HTTPS there is no clipboard, but Ctrl+C then works.
    navigator.clipboard?.writeText(text.textContent).then(() => (button.textContent = "Copied"));
  }
  if ("tour" in button.dataset) {
    const tour = document.getElementById("tour");
    tour.classList.toggle("dismissed", button.dataset.tour === "hidden");
    tour.querySelector(`[data-tour]:not([data-tour="${button.dataset.tour}"])`).focus();
    document.cookie = `tour=${button.dataset.tour}; path=/; max-age=31536000; samesite=lax`;
  }
  if ("themeToggle" in button.dataset) {
    const root = document.documentElement;
    const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const current = root.dataset.theme || preferred;
    root.dataset.theme = current === "dark" ? "light" : "dark";
    document.cookie = `theme=${root.dataset.theme}; path=/; max-age=31536000; samesite=lax`;
  }
});

document.addEventListener("input", ({ target }) => target.form?.querySelector(".saved")?.replaceChildren());
document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-shortcuts]")) localStorage.shortcuts = target.checked ? "on" : "off";
  if (target.matches("[data-submit]")) target.form.requestSubmit();
  if (target.matches("[data-select-all]")) {
    for (const box of document.getElementsByName(target.dataset.selectAll)) box.checked = target.checked;
  }
});
for (const box of document.querySelectorAll("[data-shortcuts]")) box.checked = localStorage.shortcuts !== "off";
// A row of tabs that is too wide opens with the current one in its middle.
for (const tab of document.querySelectorAll(":is(.tabs, .tab-pages) > [aria-current]")) {
  const [own, row] = [tab, tab.parentElement].map((each) => each.getBoundingClientRect());
  tab.parentElement.scrollLeft += own.left - row.left - (row.width - own.width) / 2;
}

// A key presses the first visible control that names it in data-key.
function press(key) {
  const scope = [...document.querySelectorAll("dialog[open]")].pop() ?? document;
  const controls = [...scope.querySelectorAll("[data-key]")];
  const control = controls.find((each) => each.dataset.key.split(" ").includes(key) && shown(each));
  if (control && isTyping(control)) control.focus();
  else control?.click();
  return Boolean(control);
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.isComposing) return;
  if (key === "Enter" && (event.ctrlKey || event.metaKey)) {
    const scope = target.closest("form, dialog") ?? document;
    const primary = [...scope.querySelectorAll("[data-primary]")].find(shown);
    if (primary) event.preventDefault();
    if (!event.repeat) primary?.click();
  } else if (key === "Escape") {
    for (const menu of document.querySelectorAll(".menu[open]")) menu.open = false;
    if (!document.querySelector("dialog[open]") && !press(key) && isTyping(target)) target.blur();
  } else if (!(event.ctrlKey || event.metaKey || event.altKey || isTyping(target) || localStorage.shortcuts === "off")) {
    // A page's own script may take the key. Otherwise a held key presses its control once, so it never decides twice.
    const free = document.dispatchEvent(new CustomEvent("shortcut", { detail: event, cancelable: true }));
    if (!free || (!event.repeat && press(key))) event.preventDefault();
  }
});
