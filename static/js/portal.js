// Conveniences only: every page also works without scripts.
"use strict";

function toast(text, tone) {
  const box = document.getElementById("toast");
  box.className = `toast notice ${tone}`;
  box.textContent = text;
  box.hidden = false;
  clearTimeout(toast.timer);
  toast.timer = setTimeout(() => (box.hidden = true), tone === "bad" ? 8000 : 2000);
}

function switchTheme() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  if (root.dataset.theme === system) localStorage.removeItem("theme");
  else localStorage.setItem("theme", root.dataset.theme);
}

async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    toast("Copied.", "good");
  } catch {
    toast(`This browser would not copy ${text}`, "bad");
  }
}

document.addEventListener("click", (event) => {
  const control = event.target.closest("[data-switch-theme], [data-copy], [data-confirm]");
  if (!control) return;
  if ("switchTheme" in control.dataset) switchTheme();
  if ("copy" in control.dataset) copy(control.dataset.copy);
  if ("confirm" in control.dataset && !confirm(control.dataset.confirm)) event.preventDefault();
});

document.addEventListener("keydown", (event) => {
  const typing = event.target.closest("input, textarea, select");
  const search = document.getElementById("q");
  const withCommand = event.ctrlKey || event.metaKey;
  if (search && (withCommand ? event.key === "k" : event.key === "/" && !typing)) {
    event.preventDefault();
    search.focus();
    search.select();
  }
  if (event.key === "Escape") event.target.closest("form")?.querySelector("[data-cancel]")?.click();
});

document.addEventListener("htmx:sendError", () => toast("The portal cannot be reached.", "bad"));
document.addEventListener("htmx:responseError", (event) =>
  toast(`That failed (${event.detail.xhr.status}). Reload the page and try again.`, "bad"),
);

// Whatever a person has sent says after a moment that it is still under way.
const waits = new Map();
function startWaiting(request) {
  stopWaiting(request);
  waits.set(request, setTimeout(() => (document.getElementById("working").hidden = false), 1500));
}
function stopWaiting(request) {
  clearTimeout(waits.get(request));
  waits.delete(request);
  if (!waits.size) document.getElementById("working").hidden = true;
}
document.addEventListener("htmx:beforeSend", ({ detail: { xhr, requestConfig } }) => {
  // A page's own refreshes have no event.
  if (!requestConfig.triggeringEvent) return;
  startWaiting(xhr);
  xhr.addEventListener("loadend", () => stopWaiting(xhr));
});
document.addEventListener("submit", (event) => {
  const staysHere = !(event.submitter?.formTarget || event.target.getAttribute("target"));
  // A GET may be a download, which would never end the wait.
  if (staysHere && !event.defaultPrevented && event.target.getAttribute("method") === "post") startWaiting(document);
});
window.addEventListener("pageshow", () => stopWaiting(document));
window.navigation?.addEventListener("navigateerror", () => stopWaiting(document));

// A page that waited for a worker goes on to its answer.
document.addEventListener("htmx:afterSettle", () => {
  const link = document.querySelector("a[data-follow]");
  link?.removeAttribute("data-follow");
  if (link) location.replace(link.href);
});

// Leaving through one editor must not silently drop what was typed in another.
let lastUsedForm = null;
for (const kind of ["click", "submit"]) {
  document.addEventListener(kind, (event) => {
    lastUsedForm = kind === "submit" || event.target.closest("a") ? event.target.closest("form") : null;
  });
}
window.addEventListener("beforeunload", (event) => {
  const isUnsaved = (box) => box.value !== box.defaultValue || box.matches("[aria-invalid]");
  const unsaved = [...document.querySelectorAll(".in-place textarea")].filter(isUnsaved);
  if (!unsaved.some((box) => box.form !== lastUsedForm)) return;
  event.preventDefault();
  stopWaiting(document);
});

// A refresh must not close what the reader has opened.
document.addEventListener("htmx:beforeSwap", (event) => {
  const open = [...event.detail.target.querySelectorAll("details[id][open]")].map((each) => each.id);
  const reopen = () => open.forEach((id) => document.getElementById(id)?.setAttribute("open", ""));
  document.addEventListener("htmx:afterSettle", reopen, { once: true });
});

if (matchMedia("(max-width: 58rem)").matches) document.querySelector(".facets")?.removeAttribute("open");

document.addEventListener("change", (event) => {
  event.target.closest("[data-submits-on-change]")?.requestSubmit();
  const name = event.target.dataset.ticksAll;
  if (name) event.target.form.querySelectorAll(`[name="${name}"]`).forEach((box) => (box.checked = event.target.checked));
});

// On a phone, a refused field or the current tab may lie outside the screen.
function bringIntoView(part) {
  const tab = part.querySelector('.tabs [aria-current="page"]');
  if (tab) tab.parentElement.scrollLeft += Math.max(0, tab.getBoundingClientRect().right - tab.parentElement.getBoundingClientRect().right);
  const refused = part.querySelector('[aria-invalid="true"]');
  refused?.focus({ preventScroll: true });
  refused?.scrollIntoView({ block: "center" });
}
document.addEventListener("htmx:load", ({ target }) => bringIntoView(target));
