// Keeps the page up to date: fetches it again, and changes only the nodes that differ,
// so that focus, selection, scrolling and whatever is half typed stay as they are.
"use strict";
const button = document.getElementById("live");
const stale = document.getElementById("stale");
const patience = 8000; // Longer than the server takes over any page.
let paused = false;
let updated = new Date();

function show(state) {
  button.dataset.state = state;
  button.textContent = state;
  const why = { Offline: "keepword is not answering", Paused: "updates are paused" }[state];
  document.body.classList.toggle("stale", state === "Offline");
  stale.hidden = !why;
  stale.textContent = why ? `Out of date: ${why}. This is how things stood at ${updated.toLocaleTimeString()}.` : "";
}

// A row is matched by its key, so it is never turned into another under the reader.
const key = (node) => node.dataset?.key;
const inUse = (node) => node.matches(".act[open]") || node.querySelector(".act[open], textarea:not(:placeholder-shown)");

function patch(old, fresh) {
  if (old.nodeName === "DETAILS" && fresh.nodeName === "DETAILS") fresh.open = old.open;
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName || old.nodeType !== Node.ELEMENT_NODE) return old.replaceWith(fresh);
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name) && name !== "style") old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);

  // A row that somebody is typing in stays until they have done.
  const wanted = new Set([...fresh.childNodes].map(key));
  const gone = [...old.childNodes].filter((child) => key(child) && !wanted.has(key(child)));
  const kept = new Set(gone.filter(inUse));
  for (const child of gone) kept.has(child) ? child.classList.add("gone") : child.remove();

  const rows = new Map([...old.childNodes].map((child) => [key(child), child]));
  const next = (node) => (kept.has(node) ? next(node.nextSibling) : node);
  let here = next(old.firstChild);
  for (const child of [...fresh.childNodes]) {
    const match = key(child) ? rows.get(key(child)) : here && !key(here) && here;
    if (match && match === here) here = next(here.nextSibling);
    else old.insertBefore(match || child, here);
    if (match) patch(match, child);
    else if (key(child)) child.animate({ backgroundColor: ["#f5b83d44", "transparent"] }, 2000);
  }
  while (here) {
    const last = here;
    here = next(here.nextSibling);
    last.remove();
  }
}

async function refresh() {
  const began = performance.now();
  if (!paused && !document.hidden) {
    try {
      const answer = await fetch(location.href, { headers: { "Keepword-Refresh": "true" }, signal: AbortSignal.timeout(patience) });
      const page = new DOMParser().parseFromString(await answer.text(), "text/html");
      if (answer.status === 401) return location.reload();
      if (!paused) {
        patch(document.querySelector("main"), page.querySelector("main"));
        updated = new Date();
        show("Live");
      }
    } catch {
      show("Offline");
    }
  }
  // A page that is slow to make is asked for less often.
  setTimeout(refresh, Math.min(1000 + 10 * (performance.now() - began), 10000));
}

if (button) {
  button.hidden = false;
  button.addEventListener("click", () => {
    paused = !paused;
    if (paused) show("Paused");
    else button.textContent = "Resuming";
  });
  setTimeout(refresh, 1000);
}

addEventListener("keydown", (event) => {
  if (event.key === "Escape") return document.activeElement.blur();
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, textarea, select")) return;
  const control = document.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key)}"]`);
  if (!control) return;
  event.preventDefault();
  control.matches("textarea") ? control.focus() : control.click();
});

// A page sends one action, and none while the server is away, which would lose what was typed.
let sent = false;
addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (sent || document.body.classList.contains("stale")) event.preventDefault();
  else sent = true;
});
addEventListener("pageshow", () => {
  sent = false;
});

// After an action the next row is under the pointer, and the second half of a double click must not answer it.
const arrived = performance.now();
addEventListener("click", (event) => {
  const tooSoon = document.getElementById("outcome") && event.detail > 0 && performance.now() - arrived < 700;
  if ((tooSoon || event.detail > 1) && event.target.closest("form[method=post] button")) event.preventDefault();
});

// Opening an action is asking to type in it.
addEventListener("toggle", ({ target }) => target.open && target.querySelector("input:not([type=hidden])")?.focus(), true);
