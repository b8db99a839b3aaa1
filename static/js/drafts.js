// Keeps what a person has typed and not sent, in this browser, apart for each person and playbook.
//
// A form opts in with data-draft, a name for what it is about. Its hidden fields marked data-basis say which
// version the text began from. They are kept with it, so a draft never passes over a change made meanwhile.
// The server marks a form data-typed when it has put the person's text back in it, as after a conflict.

const drafts = (() => {
  const DAY_MS = 86_400_000;
  const LIFE_MS = { kept: 30 * DAY_MS, discarded: DAY_MS };
  const PREFIX = `draft/${document.body.dataset.drafts}/`;
  const FIELDS = "textarea, select, input:not([type=hidden], [data-enter]), [data-basis]";
  const unstored = new Map(); // Drafts that the browser had no room for, which last only as long as the page.
  const blanks = new WeakMap(); // Each form's fields as the server sent them.
  let sender = null; // The form that made the last request. A confirmation may send it again.
  let isSenderInDialog = false;

  function read(name) {
    return unstored.get(name) ?? JSON.parse(localStorage.getItem(PREFIX + name));
  }

  function write(name, draft) {
    unstored.delete(name);
    try {
      if (draft) localStorage.setItem(PREFIX + name, JSON.stringify({ ...draft, name, time: Date.now() }));
      else localStorage.removeItem(PREFIX + name);
    } catch {
      localStorage.removeItem(PREFIX + name);
      unstored.set(name, { ...draft, name, time: Date.now() });
    }
    document.dispatchEvent(new Event("drafts"));
  }

  function listKept() {
    const stored = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));
    const all = [...stored.map((key) => read(key.slice(PREFIX.length))), ...unstored.values()];
    return all.filter((draft) => draft.state === "kept").sort((one, other) => other.time - one.time);
  }

  function setState(name, state) {
    if (read(name)) write(name, { ...read(name), state });
  }

  const property = (field) => (field.type === "checkbox" ? "checked" : "value");

  function fieldsOf(form) {
    return Object.fromEntries([...form.querySelectorAll(FIELDS)].map((field) => [field.name, field[property(field)]]));
  }

  function fill(form, fields) {
    for (const field of form.querySelectorAll(FIELDS)) {
      if (field.name in fields) field[property(field)] = fields[field.name];
    }
    htmx.trigger(form, "filled"); // Setting a value fires no input event.
  }

  function showNote(form, state) {
    const notes = document.querySelectorAll(`[data-note-for="${CSS.escape(form.dataset.draft)}"]`);
    for (const note of notes) note.hidden = note.dataset.state !== state;
  }

  function save(form) {
    const { draft: name, draftLabel: label, draftHref: href = location.pathname } = form.dataset;
    const fields = fieldsOf(form);
    const isBlank = !("typed" in form.dataset) && JSON.stringify(fields) === JSON.stringify(blanks.get(form));
    const text = form.querySelector("textarea, input:not([type=hidden])").value;
    write(name, isBlank ? null : { state: "kept", label, href, text, fields });
    showNote(form, null);
  }

  function attach(form) {
    form.reset(); // Some browsers refill a form on reload, without the versions that its text began from.
    blanks.set(form, fieldsOf(form));
    if ("typed" in form.dataset) {
      // The text has moved from the form that was sent, which had another name if a merge gained a part.
      if (sender) write(sender.dataset.draft, null);
      save(form);
      return;
    }
    const draft = read(form.dataset.draft);
    if (draft?.state === "kept") fill(form, draft.fields);
    showNote(form, draft?.state);
  }

  function attachAll() {
    for (const form of document.querySelectorAll("form[data-draft]")) if (!blanks.has(form)) attach(form);
  }

  function discard(name) {
    setState(name, "discarded");
    const form = formFor(name);
    if (!form || !read(name)) return;
    fill(form, blanks.get(form));
    showNote(form, "discarded");
  }

  function bringBack(name) {
    const form = formFor(name);
    if (!read(name)) return;
    setState(name, "kept");
    fill(form, read(name).fields);
    showNote(form, null);
    form.hidden = false;
    form.querySelector("textarea")?.focus();
  }

  function formFor(name) {
    return document.querySelector(`form[data-draft="${CSS.escape(name)}"]`);
  }

  function expire() {
    for (const key of Object.keys(localStorage).filter((each) => each.startsWith("draft/"))) {
      const { time, state } = JSON.parse(localStorage.getItem(key));
      if (Date.now() - time > LIFE_MS[state]) localStorage.removeItem(key);
    }
  }

  document.addEventListener("input", ({ target }) => {
    if (target.form?.matches("[data-draft]") && target.matches(FIELDS)) save(target.form);
  });

  document.addEventListener("click", (event) => {
    const { discard: discarded, bringBack: wanted } = event.target.closest("button, a")?.dataset ?? {};
    if (discarded) discard(discarded);
    if (wanted) {
      event.preventDefault();
      bringBack(wanted);
    }
  });

  document.addEventListener("htmx:beforeRequest", ({ detail: { elt } }) => {
    if (elt.matches("[data-quiet], [data-confirms]")) return;
    sender = elt.closest("form[data-draft]");
    isSenderInDialog = Boolean(sender?.closest("#dialog"));
  });

  // This runs before the answer is swapped in, or the new form would be filled with the text just sent.
  document.addEventListener("htmx:beforeOnLoad", ({ detail: { xhr, requestConfig } }) => {
    const { elt } = requestConfig;
    const form = elt.matches("[data-confirms]") ? sender : elt;
    if (xhr.status < 400 && form?.matches("form[data-draft]")) write(form.dataset.draft, null);
  });

  document.addEventListener("close", ({ target }) => {
    if (target.id !== "dialog") return;
    // The large-loss warning took the place of an editor in the dialog, so declining it returns there.
    if (target.querySelector("[data-confirms]") && isSenderInDialog) {
      target.replaceChildren(sender);
      htmx.process(sender);
      target.showModal();
    } else if (target.querySelector("form[data-draft]")) {
      discard(target.querySelector("form[data-draft]").dataset.draft);
    }
  }, true);

  addEventListener("beforeunload", (event) => {
    if ([...unstored.values()].some((draft) => draft.state === "kept")) event.preventDefault();
  });

  document.addEventListener("htmx:afterSettle", attachAll);
  document.addEventListener("DOMContentLoaded", attachAll);
  expire();

  return { attach, attachAll, listKept, isKept: (name) => read(name)?.state === "kept" };
})();
