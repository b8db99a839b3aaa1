// What the inbox does about kept drafts: it lists them, offers to go on with a merge, and never approves past one.

function listDrafts() {
  if (!$("#drafts")) return;
  const kept = drafts.listKept();
  $("#show-drafts").hidden = !kept.length;
  $("#show-drafts span").textContent = kept.length;
  $("#drafts ul").replaceChildren(...kept.map((draft) => {
    const item = $("#drafts template").content.cloneNode(true);
    Object.assign(item.querySelector("a"), { href: draft.href, textContent: draft.label });
    item.querySelector("button").dataset.discard = draft.name;
    item.querySelector(".prose").textContent = draft.text;
    return item;
  }));
}

// A merge's draft is named "merge:" and then its deltas' ids. The server rebuilds the editor from its fields.
function offerMerge() {
  if (!$("#unsent-merge")) return;
  const id = $("#card").dataset.at.slice(1);
  const draft = drafts.listKept().find(({ name }) => name.startsWith("merge:") && name.split(/[: ]/).includes(id));
  $("#unsent-merge").hidden = !draft;
  if (!draft) return;
  const sent = Object.entries(draft.fields).filter(([, value]) => value !== false); // An unticked box sends nothing.
  $("#unsent-merge button").setAttribute("hx-vals", JSON.stringify(Object.fromEntries(sent)));
}

// Approving a delta that has an unsent edit would publish the wording that the reviewer has just corrected.
document.addEventListener("htmx:configRequest", (event) => {
  const { elt, formData } = event.detail;
  if (!elt.matches("[data-approves]")) return;
  const ids = elt.closest("#bulk")
    ? formData.getAll("picked").filter((key) => key.startsWith("d")).map((key) => key.slice(1))
    : formData.get("deltas").split(" ").map((pair) => pair.split(":")[0]);
  const edited = ids.find((id) => drafts.isKept(`edit:${id}`));
  if (!edited) return;
  event.preventDefault();
  showError(elt, `You have an unsent edit of delta ${edited}. Send or discard it first; it is under Drafts.`);
  if ($("#card").dataset.at === `d${edited}`) openEditor();
  else $(`#row-d${edited} a`)?.click();
});

document.addEventListener("drafts", () => {
  listDrafts();
  offerMerge();
});
document.addEventListener("htmx:afterSettle", offerMerge);
document.addEventListener("DOMContentLoaded", () => document.dispatchEvent(new Event("drafts")));
