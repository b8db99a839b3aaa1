// Shows where a dragged file will land, and lets the same file be chosen again after a refusal.

for (const zone of document.querySelectorAll(".drop")) {
  zone.addEventListener("dragenter", () => zone.classList.add("over"));
  for (const name of ["dragleave", "drop"]) zone.addEventListener(name, () => zone.classList.remove("over"));
  zone.closest("form").addEventListener("htmx:afterRequest", ({ currentTarget }) => currentTarget.reset());
}
