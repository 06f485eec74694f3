// Pans and zooms the lineage graph, and opens its drawer. The server has laid it out.
"use strict";

(() => {
  const [viewport, canvas, drawer] = ["viewport", "canvas", "drawer"].map((id) => document.getElementById(id));
  const root = canvas.querySelector(".root");
  const READABLE = 0.92;
  const view = { x: 0, y: 0, scale: 1 };
  const pointers = new Map();
  let travelled = 0;
  let opener = null;

  function apply() {
    canvas.style.transform = `translate(${view.x}px, ${view.y}px) scale(${view.scale})`;
  }

  function pan(dx, dy) {
    view.x += dx;
    view.y += dy;
    apply();
  }

  function zoom(factor, x = viewport.clientWidth / 2, y = viewport.clientHeight / 2) {
    const change = Math.min(2, Math.max(0.08, view.scale * factor)) / view.scale;
    view.scale *= change;
    pan((view.x - x) * (change - 1), (view.y - y) * (change - 1));
  }

  function centre(x, y, scale) {
    Object.assign(view, { scale, x: viewport.clientWidth / 2 - x * scale, y: viewport.clientHeight / 2 - y * scale });
    apply();
  }

  function fit(least = 0.08) {
    const { width, height } = canvas.dataset;
    const scale = Math.max(least, Math.min(1, viewport.clientWidth / width, viewport.clientHeight / height));
    // Where all of it would be too small to read, the chosen table is in view.
    const middle = (size, room, at) => {
      const half = room / scale / 2;
      return size <= 2 * half + 1 ? size / 2 : Math.min(Math.max(at, half), size - half);
    };
    const x = middle(width, viewport.clientWidth, root.offsetLeft + root.offsetWidth / 2);
    centre(x, middle(height, viewport.clientHeight, root.offsetTop + root.offsetHeight / 2), scale);
  }

  function reveal(node) {
    const [box, frame] = [node.getBoundingClientRect(), viewport.getBoundingClientRect()];
    const covered = drawer.offsetWidth < frame.width / 2 ? drawer.offsetWidth : 0;
    const shift = (start, end, low, high) => Math.max(low + 32 - start, 0) || Math.min(high - 32 - end, 0);
    pan(shift(box.left, box.right, frame.left, frame.right - covered), shift(box.top, box.bottom, frame.top, frame.bottom));
  }

  function markNear(element) {
    const end = element?.dataset.end ?? element?.dataset.node;
    for (const path of canvas.querySelectorAll("path[data-ends]")) {
      path.classList.toggle("near", path.dataset.ends.split(" ").includes(end));
    }
  }

  function choose(control) {
    canvas.querySelector(".chosen")?.classList.remove("chosen");
    control?.closest(".node").classList.add("chosen");
    drawer.hidden = !control;
    opener = control;
  }

  async function openDrawer(control) {
    const node = control.closest(".node");
    const query = new URLSearchParams({ node: node.dataset.fqn });
    if (control.dataset.opens === "jobs") query.set("jobs", "");
    if (control.dataset.column) query.set("column", control.dataset.column);
    if (new URLSearchParams(location.search).get("retired")) query.set("retired", "on");
    await htmx.ajax("GET", `${viewport.dataset.drawer}?${query}`, drawer);
    choose(control);
    drawer.focus({ preventScroll: true });
    reveal(node);
  }

  function closeDrawer() {
    opener?.focus({ preventScroll: true });
    choose(null);
  }

  // Expanding loads the page again. The table that was expanded stays where it was.
  function remember(control) {
    const node = canvas.querySelector(`:not(.group)[data-node="${control.closest(".node").dataset.node}"]`);
    const place = { node: node.dataset.node, scale: view.scale };
    place.x = view.x + node.offsetLeft * view.scale;
    place.y = view.y + node.offsetTop * view.scale;
    sessionStorage.setItem("lineage", JSON.stringify(place));
  }

  function start() {
    for (const node of canvas.querySelectorAll(".node")) {
      Object.assign(node.style, { left: `${node.dataset.x}px`, top: `${node.dataset.y}px` });
    }
    const place = JSON.parse(sessionStorage.getItem("lineage"));
    const node = place && canvas.querySelector(`:not(.group)[data-node="${place.node}"]`);
    sessionStorage.removeItem("lineage");
    if (node) {
      Object.assign(view, { scale: place.scale, x: place.x, y: place.y });
      pan(-node.offsetLeft * place.scale, -node.offsetTop * place.scale);
    } else fit(READABLE);
    canvas.classList.add("placed");
  }

  viewport.addEventListener("pointerdown", (event) => {
    pointers.set(event.pointerId, event);
    travelled = 0;
  });
  addEventListener("pointermove", (event) => {
    const before = pointers.get(event.pointerId);
    if (!before) return;
    const other = [...pointers.values()].find((each) => each.pointerId !== event.pointerId);
    const apart = (from) => Math.hypot(from.clientX - other.clientX, from.clientY - other.clientY) || 1;
    const frame = viewport.getBoundingClientRect();
    if (other) zoom(apart(event) / apart(before), other.clientX - frame.left, other.clientY - frame.top);
    else pan(event.clientX - before.clientX, event.clientY - before.clientY);
    travelled += Math.hypot(event.clientX - before.clientX, event.clientY - before.clientY);
    pointers.set(event.pointerId, event);
  });
  for (const type of ["pointerup", "pointercancel"]) addEventListener(type, (event) => pointers.delete(event.pointerId));

  viewport.addEventListener("wheel", (event) => {
    event.preventDefault();
    const frame = viewport.getBoundingClientRect();
    const step = Math.max(-25, Math.min(25, event.deltaY));
    if (event.ctrlKey || event.metaKey) zoom(Math.exp(-step / 100), event.clientX - frame.left, event.clientY - frame.top);
    else pan(-event.deltaX, -event.deltaY);
  }, { passive: false });

  viewport.addEventListener("keydown", (event) => {
    const move = { ArrowLeft: [80, 0], ArrowRight: [-80, 0], ArrowUp: [0, 80], ArrowDown: [0, -80] }[event.key];
    const factor = { "+": 1.25, "=": 1.25, "-": 0.8 }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey || !(move || factor)) return;
    event.preventDefault();
    if (move) pan(...move);
    else zoom(factor);
  });
  viewport.addEventListener("focusin", (event) => {
    if (event.target.matches(".node :focus-visible")) reveal(event.target.closest(".node"));
  });
  canvas.addEventListener("mouseover", (event) => markNear(event.target.closest("[data-end], .node:not(.group)")));
  canvas.addEventListener("mouseleave", () => markNear(null));

  viewport.parentElement.addEventListener("click", (event) => {
    const control = event.target.closest("[data-opens], [data-zoom], [data-closes], .node a");
    if (!control) return;
    if (event.detail && travelled > 6 && viewport.contains(control)) event.preventDefault();
    else if (control.dataset.opens) openDrawer(control);
    else if (control.dataset.zoom === "fit") fit();
    else if (control.dataset.zoom) zoom(control.dataset.zoom === "in" ? 1.25 : 0.8);
    else if ("closes" in control.dataset) closeDrawer();
    else if (control.getAttribute("href").startsWith("?")) remember(control);
  });
  addEventListener("keydown", (event) => event.key === "Escape" && closeDrawer());

  start();
})();
