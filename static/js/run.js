// A link to a line opens the call that holds it, or the page of a long run that it is on.

function revealLine() {
  const address = new URL(location);
  const asked = address.searchParams.get("line");
  const line = (location.hash || `#m${asked}`).match(/^#m(\d+)$/)?.[1];
  if (!line) return;
  const element = document.getElementById(`m${line}`);
  if (element) {
    if (element.matches(".call")) element.querySelector("details").open = true;
    if (!location.hash) location.replace(`#m${line}`);
    element.scrollIntoView();
  } else if (line !== asked && Number(line) < Number(document.getElementById("lines").dataset.count)) {
    address.searchParams.set("line", line);
    location.replace(address);
  }
}

addEventListener("hashchange", revealLine);
revealLine();
