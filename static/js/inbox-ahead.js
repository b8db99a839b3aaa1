// Fetches the next card beforehand, and shows it as soon as the reviewer decides or moves on.
//
// What it shows is only a picture, with no working control. The real card takes its place when the server
// answers, so nothing is decided on the strength of a copy.

const ahead = (() => {
  const LIVE_ATTRIBUTE = /^(id|name|for|aria-labelledby|hx-.*|data-.*)$/;
  let ready = null; // The next row's key and stamp, and its card once that has arrived.
  let shown = null; // The same, for the picture on screen.
  let expected = null; // The row that the last request should end on.

  const field = (card, name) => card.querySelector(`#card-deltas [name=${name}]`);

  function nextRow() {
    let row = document.getElementById(`row-${$("#card").dataset.at}`);
    do row = row?.nextElementSibling; while (row?.matches(".gone"));
    return row;
  }

  async function prepare() {
    const row = nextRow();
    const stamp = row?.querySelector("[name=shown]").value;
    if (waiting.size || stamp === ready?.stamp) return;
    delete $("#inbox").dataset.prepared;
    // A batch's card is costly to draw, and rare.
    const wanted = (ready = row?.dataset.row.startsWith("d") ? { key: row.dataset.row, stamp } : null);
    if (!wanted) return;
    try {
      const answer = await fetch(row.querySelector("a").getAttribute("hx-get"), { priority: "low" });
      wanted.card = new DOMParser().parseFromString(await answer.text(), "text/html").querySelector("#card");
    } catch {
      return; // The card is then fetched when it is asked for, which reports any failure.
    }
    if (!wanted.card || wanted !== ready) return;
    wanted.picture = pictureOf(wanted.card);
    $("#inbox").dataset.prepared = wanted.key;
  }

  function destination(source) {
    if (source.matches("#rows a")) return source.parentElement.dataset.row;
    const isBulk = source.elements?.scope?.value === "selection";
    return source.matches("[data-advances]") && !isBulk ? nextRow()?.dataset.row : null;
  }

  function pictureOf(card) {
    const picture = document.importNode(card, true);
    for (const element of [picture, ...picture.querySelectorAll("*")]) {
      for (const name of element.getAttributeNames()) if (LIVE_ATTRIBUTE.test(name)) element.removeAttribute(name);
    }
    for (const part of picture.children) part.inert = true;
    picture.id = "ahead";
    return picture;
  }

  function show() {
    shown = ready;
    $("#reject")?.close();
    $("#ahead")?.remove();
    $("#card").before(ready.picture);
    point(shown.key);
    reveal();
  }

  // Takes the picture away. Returns false if what lies under it is not the card that the reviewer expects.
  function settle() {
    if (!shown) return true;
    const [card, picture, seen] = [$("#card"), $("#ahead"), shown];
    const { scrollTop } = picture;
    shown = null;
    picture.remove();
    if (expected && card.dataset.at !== expected) {
      document.dispatchEvent(new Event("turned-back"));
      return false;
    }
    if (expected !== seen.key) return true;
    card.scrollTop = scrollTop;
    if (field(card, "deltas").value !== field(seen.card, "deltas").value) {
      // A decision names the version that they began to read, so the server refuses it and shows both texts.
      for (const name of ["deltas", "saw"]) field(card, name).value = field(seen.card, name).value;
      $("#said").textContent = "This wording was changed just as you opened it.";
    }
    return true;
  }

  document.addEventListener("htmx:configRequest", ({ detail: { elt, verb, formData } }) => {
    if (verb === "post" && ready?.card && destination(elt) === ready.key) formData.set("ahead", ready.key);
  });

  document.addEventListener("htmx:beforeSend", ({ detail: { elt } }) => {
    if (elt.matches("[data-quiet], #more")) return;
    expected = destination(elt);
    if (ready?.card && expected === ready.key) show();
  });

  document.addEventListener("htmx:afterSettle", prepare);
  document.addEventListener("DOMContentLoaded", prepare);

  return { prepare, settle };
})();
