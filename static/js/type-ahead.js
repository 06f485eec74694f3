// Suggestions under the search box, and under every input that has data-suggests. Enter without choosing
// one sends what was typed.
"use strict";

(() => {
  function attach(input, list, source) {
    let asking = null;
    let timer = 0;
    input.role = "combobox";
    input.ariaAutoComplete = "list";
    input.setAttribute("aria-controls", list.id);

    // In a list, only the last item is being typed.
    const start = () => ("takesList" in input.dataset ? input.value.lastIndexOf(";") + 1 : 0);
    const typed = () => input.value.slice(start()).trimStart();

    function show(markup) {
      list.innerHTML = markup;
      [...list.children].forEach((option, place) => (option.id ||= `${list.id}-${place}`));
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
        const address = new URL(source, location.href);
        address.searchParams.set("q", typed());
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

    function fill(text) {
      input.value = "takesList" in input.dataset ? `${input.value.slice(0, start())} ${text}; `.trimStart() : text;
      close();
      if ("submits" in input.dataset) input.form.requestSubmit();
    }

    show("");
    input.addEventListener("input", () => {
      clearTimeout(timer);
      if (typed().trim().length < 2 || typed().length > 1000) close();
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
    list.addEventListener("click", (event) => {
      const option = event.target.closest("[data-fills]");
      if (option) fill(option.dataset.fills);
    });
    // Keeps the focus in the box, so that the list is still there when the click ends.
    list.addEventListener("mousedown", (event) => event.preventDefault());
    input.addEventListener("blur", close);
  }

  function attachWithin(part) {
    part.querySelectorAll("input[data-suggests]:not([role])").forEach((input) => {
      const list = document.createElement("div");
      Object.assign(list, { id: `options-${input.name}`, className: "type-ahead card", role: "listbox" });
      list.ariaLabel = "Suggestions";
      input.after(list);
      attach(input, list, input.dataset.suggests);
    });
  }

  const list = document.getElementById("type-ahead");
  if (list) attach(document.getElementById("q"), list, list.dataset.source);
  attachWithin(document);
  document.addEventListener("htmx:afterSettle", () => attachWithin(document));
})();
