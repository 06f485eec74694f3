// Suggestions under the search box. Enter without choosing one runs the whole search.
"use strict";

(() => {
  const input = document.getElementById("q");
  const list = document.getElementById("type-ahead");
  if (!input || !list) return;
  let asking = null;
  let timer = 0;
  input.role = "combobox";
  input.ariaAutoComplete = "list";
  input.setAttribute("aria-controls", list.id);

  function show(markup) {
    list.innerHTML = markup;
    list.hidden = !list.children.length;
    input.ariaExpanded = String(!list.hidden);
    input.removeAttribute("aria-activedescendant");
  }

  function close() {
    clearTimeout(timer);
    asking?.abort();
    show("");
  }

  async function ask() {
    asking?.abort();
    asking = new AbortController();
    try {
      const address = `${list.dataset.source}?q=${encodeURIComponent(input.value)}`;
      const reply = await fetch(address, { signal: asking.signal, redirect: "error" });
      show(reply.ok ? await reply.text() : "");
    } catch (error) {
      if (error.name !== "AbortError") show("");
    }
  }

  function move(step) {
    const options = [null, ...list.children];
    const now = list.querySelector('[aria-selected="true"]');
    const next = options.at((options.indexOf(now) + step) % options.length);
    if (now) now.ariaSelected = "false";
    if (next) next.ariaSelected = "true";
    input.setAttribute("aria-activedescendant", next?.id ?? "");
  }

  show("");
  input.addEventListener("input", () => {
    clearTimeout(timer);
    if (input.value.trim().length < 2) close();
    else timer = setTimeout(ask, 60);
  });
  input.addEventListener("keydown", (event) => {
    const chosen = list.querySelector('[aria-selected="true"]');
    if (list.hidden || event.isComposing) return;
    if (event.key === "ArrowDown" || event.key === "ArrowUp") move(event.key === "ArrowDown" ? 1 : -1);
    else if (event.key === "Enter" && chosen) chosen.click();
    else if (event.key === "Escape") close();
    else return;
    event.preventDefault();
  });
  // Keeps the focus in the box, so that the list is still there when the click ends.
  list.addEventListener("mousedown", (event) => event.preventDefault());
  input.addEventListener("blur", close);
})();
