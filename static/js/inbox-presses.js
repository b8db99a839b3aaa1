// A decision puts the next delta under the same key and the same pointer. The second half of a double press
// must not decide that one too, so the same gesture is ignored until the answer has had time to be seen.
// Any other key or click ends the pause at once.

(() => {
  const DOUBLE_PRESS_MS = 500; // The usual limit of a double click.
  const SEEN_MS = 300; // A slow answer can arrive just before a second, impatient press.
  const NOTICE_MS = 1000; // Time to notice that a refusal has brought the last card back.
  const SAME_SPOT_PX = 24;
  const DECIDING_KEYS = /^(Ctrl\+)?Enter$|^[adU0-9 ]$/;
  let last = null; // The last gesture. If it sent a request, it is ignored `until` then.
  let turnedBackAt = -Infinity;

  function isSame(one, other) {
    if (one.key || other.key) return one.key === other.key && DECIDING_KEYS.test(one.key);
    return Math.hypot(one.x - other.x, one.y - other.y) < SAME_SPOT_PX;
  }

  function isMeantForNextCard({ target, timeStamp }, { key }) {
    if (timeStamp > turnedBackAt + NOTICE_MS || target.closest("dialog") || isTyping(target)) return false;
    return key ? /^[adr]$/.test(key) : Boolean(target.closest("#card .actions"));
  }

  function ignore(event, reason) {
    event.preventDefault();
    event.stopImmediatePropagation();
    document.getElementById("said").textContent = reason;
  }

  function admit(event, gesture) {
    if (last?.until && isSame(last, gesture) && (event.repeat || event.timeStamp < last.until)) {
      ignore(event, "That was a double press, so it counted once.");
    } else if (isMeantForNextCard(event, gesture)) {
      ignore(event, "Your last decision did not go through, so its card is back.");
    } else {
      last = { ...gesture, time: event.timeStamp };
    }
  }

  document.addEventListener("turned-back", () => (turnedBackAt = performance.now()));

  addEventListener("keydown", (event) => {
    if (["Control", "Meta", "Shift", "Alt"].includes(event.key)) return;
    admit(event, { key: event.ctrlKey || event.metaKey ? `Ctrl+${event.key}` : event.key });
  }, true);

  addEventListener("click", (event) => {
    // A click that a key or a script made has no `detail`.
    if (event.detail) admit(event, { x: event.clientX, y: event.clientY });
  }, true);

  document.addEventListener("htmx:beforeSend", ({ detail: { elt, xhr, requestConfig } }) => {
    if (!last || requestConfig.verb !== "post" || elt.matches("[data-quiet], #more")) return;
    const gesture = last;
    gesture.until = Infinity;
    xhr.addEventListener("loadend", () => {
      // After a plain error the screen is as it was, and the reviewer may try again at once.
      const isRedrawn = xhr.status === 200 || xhr.getResponseHeader("HX-Retarget");
      gesture.until = isRedrawn ? Math.max(gesture.time + DOUBLE_PRESS_MS, performance.now() + SEEN_MS) : 0;
    });
  });
})();
