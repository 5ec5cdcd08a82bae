// Keeps the page up to date: fetches it again, and changes only the nodes that
// differ, so that focus, scrolling and half-typed filters stay as they are.
"use strict";
const button = document.getElementById("live");
let paused = false;

function show(state) {
  button.dataset.state = state;
  button.textContent = state;
}

function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName || old.nodeType !== Node.ELEMENT_NODE) return old.replaceWith(fresh);
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);

  // A row is matched by its key, so it is never turned into another under the reader.
  const key = (node) => node.dataset?.key;
  const wanted = new Set([...fresh.childNodes].map(key));
  for (const child of [...old.childNodes]) if (key(child) && !wanted.has(key(child))) child.remove();
  const rows = new Map([...old.childNodes].map((child) => [key(child), child]));
  let here = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const match = key(child) ? rows.get(key(child)) : here && !key(here) && here;
    if (match && match === here) here = here.nextSibling;
    else old.insertBefore(match || child, here);
    if (match) patch(match, child);
    else if (key(child)) child.animate({ backgroundColor: ["#f5b83d44", "transparent"] }, 2000);
  }
  while (here?.nextSibling) here.nextSibling.remove();
  here?.remove();
}

async function refresh() {
  const began = performance.now();
  if (!paused && !document.hidden && getSelection().type !== "Range") {
    try {
      const answer = await fetch(location.href, { signal: AbortSignal.timeout(15000) });
      const page = new DOMParser().parseFromString(await answer.text(), "text/html");
      if (!paused) patch(document.querySelector("main"), page.querySelector("main"));
      show(paused ? "Paused" : "Live");
    } catch {
      show("Offline");
    }
  }
  // A page that is slow to make is asked for less often.
  setTimeout(refresh, Math.min(1000 + 10 * (performance.now() - began), 10000));
}

button.hidden = false;
button.addEventListener("click", () => {
  paused = !paused;
  show(paused ? "Paused" : "Live");
});
setTimeout(refresh, 1000);
